"""The installed command and spark-submit, in processes of their own."""

import re
import shlex
import sys

import numpy as np
import pytest

import tastegraph
from fixtures import tuples
from processes import LAUNCHERS, ROOT, call, succeed
from tastegraph.registry import JOBS


def test_every_job_has_a_launcher_that_hides_no_module():
    names = {path.stem for path in LAUNCHERS.glob("*.py")}
    assert names == {*JOBS, "run", "publish"} and not names & sys.stdlib_module_names


@pytest.mark.parametrize(
    "question",
    [
        ["stats"],
        ["related", "Davit"],
        ["feed", "bob"],
        ["playlist", "Davit", "--model", "svd"],
        ["search", "rok"],
        ["metrics"],
    ],
)
def test_questions_need_no_java(service, tmp_path, question):
    result = call("tastegraph", question[0], service, *question[1:], JAVA_HOME=str(tmp_path))
    assert (result.returncode, result.stderr) == (0, "") and "──" in result.stdout


def test_a_name_outside_the_terminals_encoding_is_escaped(service):
    result = succeed("tastegraph", "search", service, "echo", PYTHONIOENCODING="ascii")
    assert "\\xc9cho" in result.stdout


def test_missing_java_is_one_line(tmp_path):
    result = call("tastegraph", "demo", tmp_path, JAVA_HOME=str(tmp_path))
    assert result.returncode == 2 and result.stderr.splitlines()[-1].startswith("Error: Spark needs Java")


def test_a_wrong_setting_is_one_line(tmp_path):
    result = call("tastegraph", "run", tmp_path, tmp_path, "--set", "als.rnak=1")
    assert (result.returncode, result.stderr) == (2, "Error: There is no setting als.rnak. Did you mean als.rank?\n")


@pytest.mark.slow
def test_row_order_partitions_and_cores_change_no_list(data_set, lastfm, tmp_path):
    for file in data_set("hetrec2011-lastfm-2k").glob("*.dat"):
        header, *rows = file.read_bytes().splitlines(keepends=True)
        np.random.default_rng(0).shuffle(rows)
        (tmp_path / file.name).write_bytes(b"".join([header, *rows]))
    spread = ["--conf", "spark.sql.shuffle.partitions=5", "--conf", "spark.sql.files.maxPartitionBytes=500k"]
    result = succeed("spark-submit", "--master", "local[3]", *spread, LAUNCHERS / "run.py", tmp_path, tmp_path / "out")
    assert len(result.stderr.splitlines()) < 15
    ours, theirs = tastegraph.open(lastfm), tastegraph.open(tmp_path / "out")
    assert ours.manifest.tables.keys() == theirs.manifest.tables.keys()
    for name in (
        "recommendations",
        "long_tail",
        "associations",
        "als_users",
        "love_predictions",
        "follows",
        "metrics",
        "segments",
    ):
        assert tuples(ours.table(name)) == tuples(theirs.table(name)), name


@pytest.mark.slow
def test_the_tutorials_commands_print_what_it_shows(data_set, tmp_path):
    (tmp_path / "lastfm").symlink_to(data_set("hetrec2011-lastfm-2k"))
    blocks = "".join(re.findall(r"```console\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL))
    steps = [step.splitlines() for step in re.split(r"^\$ ", blocks, flags=re.MULTILINE)[1:]]
    assert len(steps) > 8
    for command, *shown in steps:
        result = call(*shlex.split(command), cwd=tmp_path)
        printed = " ".join((result.stdout + result.stderr).split())
        assert result.returncode == (2 if shown and shown[0].startswith("Error") else 0), printed
        for line in shown:
            assert " ".join(line.removesuffix("...").split()) in printed, command
