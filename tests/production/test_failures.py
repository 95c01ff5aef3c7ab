"""Drivers and executors that are killed in mid-run."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

import tastegraph
from fixtures import random_plays, tuples, write
from processes import BIN, LAUNCHERS, environment, succeed, wait_for

pytestmark = pytest.mark.slow

JOBS = "stats,associations,als"


def log(folder, seed):
    rows = zip(*random_plays(seed, 300, 100, 0.2).nonzero(), strict=True)
    return (
        write(folder, {"plays.csv": "user,item\n" + "".join(f"{user},{item}\n" for user, item in rows)}) / "plays.csv"
    )


def tables(output):
    answers = tastegraph.open(output)
    return {name: tuples(answers.table(name)) for name in answers.manifest.tables}


@contextmanager
def started(log, *command):
    """A process group of its own, which is killed at the end."""
    with log.open("w") as said:
        process = subprocess.Popen(command, env=environment(), start_new_session=True, stdout=said, stderr=said)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_readers_keep_the_last_good_run_when_the_driver_is_killed_and_the_run_resumes(spark, tmp_path):
    output, input = tmp_path / "out", log(tmp_path / "new", 2)
    tastegraph.run(log(tmp_path / "old", 1), output, only=JOBS, spark=spark)
    tastegraph.run(input, tmp_path / "calm", only=JOBS, spark=spark)
    good, folder = tables(output), output / "runs/killed"
    command = [BIN / "tastegraph", "run", input, output, "--only", JOBS, "--run-id", "killed"]

    def is_done(job):
        return (folder / f"jobs/{job}.json").exists() and json.loads((folder / f"jobs/{job}.json").read_text())[
            "status"
        ] == "done"

    (output / "runs/.publishing").touch()  # as a driver that was killed while publishing leaves it
    for moment in ((folder / "plays").exists, (folder / "associations").exists, lambda: is_done("als")):
        with started(tmp_path / "log", *command) as process:
            wait_for(moment, process)
        assert tables(output) == good
    done = sum(map(is_done, ("ingest", *JOBS.split(","))))  # jobs run two at a time, so als need not end last
    assert succeed(*command).stderr.count("kept from before") == done >= 2
    assert tables(output) == tables(tmp_path / "calm") and not list(folder.rglob("_temporary"))


def test_a_run_outlives_an_executor_that_is_killed_between_sweeps(spark, cluster, tmp_path):
    input, settings = log(tmp_path, 1), {"memory.schedule": "stages", "memory.block_mb": 0.03, "als.iterations": 6}
    tastegraph.run(input, tmp_path / "calm", settings=settings, only="als", spark=spark)
    submit = [BIN / "spark-submit", "--master", cluster.url, "--conf", "spark.driver.host=127.0.0.1"]
    arguments = [input, tmp_path / "out", "--only", "als", *(f"--set={key}={value}" for key, value in settings.items())]
    with started(
        tmp_path / "log", *submit, "--conf", "spark.log.level=INFO", LAUNCHERS / "run.py", *arguments
    ) as process:
        wait_for(
            lambda: (tmp_path / "log").read_text().partition("als ...")[2].count("finished in") > 11,
            process,
        )
        children = psutil.Process(cluster.pid).children(recursive=True)
        next(child for child in children if "--executor-id" in child.cmdline()).kill()
        assert process.wait(400) == 0, (tmp_path / "log").read_text()[-3000:]
    assert "Lost executor" in (tmp_path / "log").read_text() and tables(tmp_path / "out") == tables(tmp_path / "calm")
