import shutil

import pytest

import tastegraph
from fixtures import write

PLAYS = "user,item\nann,x\nann,y\nbob,x\nbob,z\ncy,x\n"


@pytest.fixture(scope="package")
def stored_runs(spark, tmp_path_factory):
    """Run `before` has no user `7`. Run `with`, which is published, has."""
    directory = tmp_path_factory.mktemp("pipeline")
    for run_id, plays in (("before", PLAYS), ("with", PLAYS + "7,x\n")):
        input = write(directory / run_id, {"plays.csv": plays})
        tastegraph.run(input, directory / "out", only="stats", run_id=run_id, spark=spark)
    return directory


@pytest.fixture
def output(stored_runs, tmp_path):
    return shutil.copytree(stored_runs / "out", tmp_path / "out")


@pytest.fixture
def run_pipeline(spark, stored_runs, output, tmp_path):
    """Runs on the input of run `with`, with `files` added or replaced."""

    def run_pipeline(run_id, files=None, only="stats", publish=True, **settings):
        input = stored_runs / "with"
        if files:
            input = write(shutil.copytree(input, tmp_path / run_id, dirs_exist_ok=True), files)
        return tastegraph.run(input, output, only=only, run_id=run_id, settings=settings, publish=publish, spark=spark)

    return run_pipeline
