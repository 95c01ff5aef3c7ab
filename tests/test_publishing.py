"""Which run is published, and what is deleted."""

import json
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

import tastegraph
from fixtures import tuples, write
from tastegraph import UserError
from tastegraph.jobs import stats
from tastegraph.scheduling import Progress

PLAYS = "user,item,time\na,x,2024-01-01\na,y,2024-01-02\nb,x,2024-01-03\nb,y,2024-01-04\nb,z,2024-01-05\n"


@pytest.fixture(scope="module")
def two_runs(spark, tmp_path_factory):
    """Run `two` is published, and has the tables of stats from run `one`."""
    folder = write(tmp_path_factory.mktemp("publishing"), {"plays.csv": PLAYS})
    for run, only in (("one", "stats"), ("two", "ingest")):
        tastegraph.run(folder / "plays.csv", folder / "out", only=only, run_id=run, spark=spark)
    return folder


@pytest.fixture
def output(two_runs, tmp_path):
    return shutil.copytree(two_runs / "out", tmp_path / "out")


@pytest.fixture
def run(spark, two_runs, output):
    def run(run_id, input=two_runs / "plays.csv", only="stats", **options):
        return tastegraph.run(input, output, only=only, run_id=run_id, spark=spark, **options)

    return run


def published(output):
    return tastegraph.open(output).manifest.run


def runs(output):
    return sorted(path.name for path in (output / "runs").iterdir())


def test_a_backfill_is_kept_aside_and_can_be_published_and_rolled_back(spark, run, output):
    assert "later run" in run("backfill", until="2024-01-03", only="ingest").unpublished and published(output) == "two"
    assert tastegraph.open(output, "backfill").stats()["pairs"] == 2
    assert "item_stats" not in tastegraph.publish(output, "backfill", spark=spark).tables
    assert tastegraph.publish(output, "two", spark=spark).tables["item_stats"].path == "runs/one/item_stats"
    with pytest.raises(UserError, match="no finished jobs"):
        tastegraph.publish(output, "typo", spark=spark)
    assert published(output) == "two" and runs(output) == ["backfill", "one", "two"]


def test_an_older_run_that_ends_late_neither_replaces_a_newer_one_nor_is_pruned_by_it(run, output, tmp_path):
    other = write(tmp_path, {"other.csv": PLAYS + "c,x,2024-01-06\n"}) / "other.csv"

    class Overtaken(Progress):
        def started(self, step):
            if step == "stats":
                run("newer", other, settings={"publish.keep_runs": 1, "publish.keep_days": 0})

    assert run("older", progress=Overtaken()).unpublished
    assert published(output) == "newer" and runs(output) == ["newer", "older"]
    assert [len(tastegraph.open(output, name).table("user_stats")) for name in ("older", "newer")] == [2, 3]


def test_two_runs_at_once_do_not_mix(run, output, tmp_path):
    inputs = write(tmp_path, {f"{user}.csv": PLAYS + f"{user},x,2024-01-06\n" for user in "pq"})
    with ThreadPoolExecutor() as pool:
        manifests = list(pool.map(lambda user: run(user, inputs / f"{user}.csv"), "pq"))
    winner, answers = max(manifests, key=lambda manifest: manifest.jobs["ingest"].started).run, tastegraph.open(output)
    assert answers.manifest.run == winner and all(
        f"/{winner}/" in table.path for table in answers.manifest.tables.values()
    )
    assert tuples(answers.table("user_stats"), "user") == [("a",), ("b",), (winner,)]


def test_a_second_process_with_the_same_id_stops_the_first(run, output, tmp_path, monkeypatch):
    other = write(tmp_path, {"other.csv": PLAYS + "c,x,2024-01-06\n"}) / "other.csv"

    def interrupted(context):
        monkeypatch.undo()
        run("same", other)
        stats.run(context)

    monkeypatch.setattr(stats, "run", interrupted)
    with pytest.raises(UserError, match="Another process is running stats"):
        run("same")
    assert len(tastegraph.open(output).table("user_stats")) == 3


def test_a_run_can_be_left_unpublished_and_a_damaged_one_is_not_published(spark, run, output):
    assert run("later", publish=False).unpublished and published(output) == "two"
    assert tastegraph.publish(output, "later", spark=spark).run == published(output) == "later"
    next((output / "runs/one/plays").glob("*.parquet")).unlink()
    with pytest.raises(UserError, match="nothing is published"):
        tastegraph.publish(output, "one", spark=spark)


def test_collapsed_input_is_refused_unless_one_insists(spark, run, output, tmp_path):
    with pytest.raises(UserError, match=r"has 1 rows of plays, and the published run has 5.*--run-id few --force"):
        run("few", write(tmp_path, {"few.csv": "user,item\na,x\n"}) / "few.csv")
    assert published(output) == "two"
    assert tastegraph.publish(output, "few", force=True, spark=spark).run == published(output) == "few"


def test_pruning_spares_what_is_published_and_other_peoples_files(run, output):
    theirs = {"runs/two/plays/notes.txt": "a", "runs/two/mine.parquet": "b", "runs/other/plays/part-0.parquet": "c"}
    write(output, {**theirs, "runs/abandoned/run.json": "{}", "runs/starting/run.json": "{}"})
    os.utime(output / "runs/abandoned/run.json", (time.time() - 3 * 86_400,) * 2)
    run("three", only="ingest", settings={"publish.keep_runs": 1, "publish.keep_days": 1})
    assert (
        runs(output) == ["one", "other", "starting", "three", "two"]
        and len(tastegraph.open(output).table("item_stats")) == 3
    )
    left = {
        str(path.relative_to(output))
        for name in ("two", "other")
        for path in (output / "runs" / name).rglob("*")
        if path.is_file()
    }
    assert left == theirs.keys()


def test_output_may_be_the_folder_of_the_inputs_parts(spark, tmp_path):
    write(tmp_path, {"part-1.csv": PLAYS, "part-2.csv": PLAYS})
    for _ in range(2):
        manifest = tastegraph.run(tmp_path, tmp_path, only="ingest", settings={"publish.keep_runs": 1}, spark=spark)
    assert manifest.jobs["ingest"].summary["rows"] == {"plays": 10} and runs(tmp_path) == [manifest.run]
    assert (tmp_path / "part-1.csv").read_text() == PLAYS


def test_an_erased_user_is_in_no_file_of_a_run_that_is_run_again_or_of_expired_runs(run, output, tmp_path):
    files = {"plays.csv": PLAYS + "forgotten,x,2024-01-01\n"}
    run("three", write(tmp_path / "in", files))
    run("three", write(tmp_path / "in", {"erased.csv": "user\nforgotten\n"}), settings={"publish.keep_days": 0})
    assert runs(output) == ["three"] and not any(
        b"forgotten" in path.read_bytes() for path in output.rglob("*") if path.is_file()
    )


def test_an_unwritable_output_is_one_line(spark, two_runs):
    with pytest.raises(UserError, match="Cannot create"):
        tastegraph.run(two_runs / "plays.csv", two_runs / "plays.csv/out", only="ingest", spark=spark)


def test_a_full_or_read_only_disk_is_one_line_and_the_last_run_stays(spark, two_runs, tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    try:
        shutil.copytree(two_runs / "out", tmp_path, dirs_exist_ok=True)
        (tmp_path / "filler").write_bytes(bytes(shutil.disk_usage(tmp_path).free - 16_384))
        with pytest.raises(UserError, match="The disk is full"):
            tastegraph.run(two_runs / "plays.csv", tmp_path, only="stats", spark=spark)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "ro", "tmpfs", tmp_path / "runs/one/jobs"], check=True)
        with pytest.raises(UserError, match="Cannot create"):
            tastegraph.run(two_runs / "plays.csv", tmp_path / "runs/one/jobs", only="stats", spark=spark)
        assert published(tmp_path) == "two"
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_duckdb_and_spark_read_the_tables_from_the_statements(spark, service, tmp_path):
    output = shutil.copytree(service, tmp_path / "it's [a] {b}; DROP TABLE x=1")
    answers, database, session = tastegraph.open(output), duckdb.connect(), spark.newSession()
    database.execute("\n".join(answers.sql("duckdb")))
    for statement in answers.sql("spark"):
        session.sql(statement)
    for name, table in answers.manifest.tables.items():
        assert database.table(name).shape == (table.rows, len(table.columns))
    assert tuples(session.table("recommendations")) == tuples(answers.table("recommendations"))
    assert '"because" array(varchar)' in " ".join(answers.sql("trino"))


def test_output_of_format_1_opens_and_can_be_rolled_back_to(spark, two_runs, tmp_path):
    output = shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "old")
    stored = json.loads((output / "latest.json").read_text())["tables"]
    tastegraph.run(
        two_runs / "plays.csv",
        output,
        only="stats,associations,recommend",
        settings={"recommend.model": "als"},
        spark=spark,
    )
    tastegraph.publish(output, "first", spark=spark)
    answers = tastegraph.open(output)
    assert {name: len(answers.table(name)) for name in stored} == {
        name: table["rows"] for name, table in stored.items()
    }
    assert answers.pair("x", "y")["coplays"] == 2 and answers.recommend("a")["recommendations"][0]["item"] == "z"
