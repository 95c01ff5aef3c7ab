"""The time of each question about a published run."""

import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import tastegraph
from benchmarks.running import COMMAND
from tastegraph.terminal.tables import show


def main(output: Path, repeats: int = 3) -> None:
    """OUTPUT holds a whole run, such as the `out` that the benchmark `whole` keeps. Items are the most popular ones."""
    answers = tastegraph.open(output)
    user, top = str(answers.examples()[1]), answers.stats()["most_listeners"]
    hit, other, name = f"id:{top[0]['item']}", f"id:{top[1]['item']}", top[0]["name"]
    questions = [
        *((question, [], {}) for question in ("stats", "metrics", "reach")),
        *((question, [user], {}) for question in ("profile", "recommend", "follows", "feed")),
        ("artist", [top[0]["artist"] or hit], {}),
        ("search", [name[:3] + name[4:]], {}),
        ("related", [hit], {}),
        ("related", [hit], {"by": "lift"}),
        ("pair", [hit, other], {}),
        *(("playlist", [hit], {"model": model}) for model in ("neighbours", "als", "svd")),
    ]
    show([_timed(output, repeats, *question) for question in questions], ["question", "command", "Python"])


def _timed(output: Path, repeats: int, name: str, arguments: list[str], options: dict[str, str]) -> dict[str, str]:
    """On an object that is open already, and from a new process."""
    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    row = {"question": " ".join([name, *flags])}
    try:
        python = _seconds(partial(getattr(tastegraph.open(output), name), *arguments, **options), repeats)
    except tastegraph.UserError:
        return row | {"command": "no such table", "Python": ""}
    command = partial(subprocess.run, [COMMAND, name, output, *arguments, *flags], check=True, capture_output=True)
    return row | {"command": _seconds(command, repeats), "Python": python}


def _seconds(work: Callable[[], object], repeats: int) -> str:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return f"{median(times):.2f} s"
