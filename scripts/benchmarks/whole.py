"""A whole run on a generated service or a folder of data, job by job, through any interface."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import tastegraph
from benchmarks.logs import SHAPES, SIZES, write_rated_service, write_service
from benchmarks.measuring import apart, measured
from benchmarks.running import COMMAND
from tastegraph.session import heap_mb, memory_mb

LAUNCHER = Path(__file__).parents[2] / "jobs/run.py"
PROGRAM = """
import sys, tastegraph
tastegraph.run(*sys.argv[1:3], **dict(option[2:].split("=", 1) for option in sys.argv[3:]))
"""
STARTS: dict[str, list[str | Path]] = {
    "command": [COMMAND, "run"],
    "spark-submit": [COMMAND.with_name("spark-submit"), "--driver-memory", f"{heap_mb(memory_mb())}m", LAUNCHER],
    "python": [sys.executable, "-c", PROGRAM],
}


def main(
    data: str = "M",
    through: str = "command",
    only: str = "",
    conf: Path | None = None,
    keep: Path | None = None,
    rated: bool = False,
    seed: int = 1,
) -> None:
    """DATA is a folder, or a size or shape of service with plays, two tags an item, and friends for some users.

    THROUGH is command, spark-submit or python. The folder KEEP keeps a generated input as `in`, and `out`.
    With RATED, DATA is a size, and the service has ratings in place of plays.
    """
    if rated and data not in SIZES:
        sys.exit(f"--rated needs a size for --data: {', '.join(SIZES)}.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        input = folder / "in" if data in SIZES | SHAPES else Path(data)
        if data in SIZES | SHAPES and not input.exists():
            apart(write_rated_service if rated else write_service, data, seed, input)
        command = [
            *STARTS[through],
            input,
            folder / "out",
            *(f"--{name}={value}" for name, value in (("only", only), ("conf", conf)) if value),
        ]
        environment = os.environ | {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"}
        with measured(f"{data}, through {through}"):
            subprocess.run(command, check=True, env=environment, stdout=subprocess.DEVNULL)
        jobs = tastegraph.open(folder / "out").manifest.jobs
        print("  " + ", ".join(f"{name} {record.seconds:.0f}" for name, record in jobs.items() if not record.reason))
