"""A run's progress, job by job, and what it wrote."""

import shlex
from contextlib import suppress

from rich.status import Status

from tastegraph.errors import UserError
from tastegraph.queries import answers
from tastegraph.records import LATEST, Manifest, Record
from tastegraph.scheduling import Progress
from tastegraph.terminal.tables import console, say, show


class Lines(Progress):
    """A spinner for the running job at a terminal, and a line for each job everywhere."""

    def __init__(self) -> None:
        self._status: Status | None = None

    def __enter__(self) -> Lines:
        return self

    def __exit__(self, *error: object) -> None:
        if self._status:
            self._status.stop()

    def started(self, step: str) -> None:
        self.__exit__()
        screen = console(stderr=True)
        if screen.is_terminal:
            self._status = screen.status(step)
            self._status.start()
        else:
            say(f"{step} ...", stderr=True)

    def finished(self, record: Record, reused: bool) -> None:
        self.__exit__()
        outcome = f"skipped: {record.reason}" if record.reason else f"done in {record.seconds:.1f} s"
        say(f"{record.job:<13} {'kept from before' if reused else outcome}", stderr=True)
        for note in record.notes:
            say(f"{'':<13} {note}", "yellow", stderr=True)


def summarise(manifest: Manifest, output: str) -> None:
    say("")
    rows = ({"table": name, "rows": table.rows, "path": table.path} for name, table in manifest.tables.items())
    if manifest.unpublished:
        show(
            rows,
            ["table", "rows", "path"],
            f"Run {manifest.run} is finished, and not published: {manifest.unpublished}",
        )
        return say("To publish it: " + shlex.join(["tastegraph", "publish", output, "--run-id", manifest.run]))
    show(rows, ["table", "rows", "path"], f"Published run {manifest.run} in {output.rstrip('/')}/{LATEST}")
    say("")
    if manifest.report:
        say(f"Report: {output.rstrip('/')}/{manifest.report}")
    say("Try next:", "bold")
    for question, *words in _next_questions(manifest, output):
        say(
            "  "
            + shlex.join(
                ["tastegraph", question, *(["--"] if any(word[:1] == "-" for word in words) else []), output, *words]
            )
        )


def _next_questions(manifest: Manifest, output: str) -> list[list[str]]:
    item, user = ["ITEM"], ["USER"]
    with suppress(UserError):  # Spark may reach a file system that Arrow does not
        item, user = ([str(word)] for word in answers.open(output, manifest.run).examples())
    about_users = [
        [name, *user]
        for name, table in (("profile", "profiles"), ("recommend", "recommendations"))
        if table in manifest.tables
    ]
    return [["stats"], ["related", *item], *about_users, *[["metrics"]] * ("metrics" in manifest.tables)]
