import json
import shutil

import pytest

import tastegraph
from fixtures import tuples, write
from tastegraph import UserError
from tastegraph.records import safe_run_id
from tastegraph.request import Request
from tastegraph.runner import run_alone
from tastegraph.settings import load

PLAYS = "user,item,plays\na,x,3000000000\nb,x,3000000000\nb,y,1\nc,z,0\n"


@pytest.fixture(scope="module")
def first(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    input = write(folder, {"plays.csv": PLAYS}) / "plays.csv"
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    tastegraph.run(input, folder / "out", only="stats,associations,profiles", run_id="one", spark=spark)
    zone = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    return input, folder / "out", zone


@pytest.fixture
def again(spark, first, tmp_path):
    """Runs into a copy of the first run's OUTPUT."""
    output = shutil.copytree(first[1], tmp_path / "out")

    def run(input=first[0], job=None, **options):
        if job:
            request = Request.of(input, output, load(None, options.get("settings")), options["run_id"], None)
            return run_alone(job, request, spark)
        return tastegraph.run(input, output, spark=spark, **options)

    run.output = output
    return run


def latest(output):
    return json.loads((output / "latest.json").read_text())


def test_latest_json_names_every_table_and_the_callers_session_is_as_it_was(first):
    _, output, zone = first
    manifest = latest(output)
    assert sorted(path.name for path in output.iterdir()) == ["latest.json", "runs"] and zone == "Asia/Tokyo"
    assert (manifest["format"], manifest["run"], manifest["settings"]["associations"]["by"]) == (1, "one", "llr")
    assert manifest["tables"]["plays"] | {"columns": None} == {"path": "runs/one/plays", "rows": 3, "columns": None}
    assert manifest["jobs"]["profiles"]["reason"] == "there is no tags input"
    assert tuples(tastegraph.open(output).table("item_stats")) == [("x", "x", 2, 6_000_000_000), ("y", "y", 1, 1)]


def test_the_same_run_id_keeps_matching_jobs_and_never_writes_over_published_tables(again):
    before, old = latest(again.output), tastegraph.open(again.output)
    manifest = again(only="stats,associations", run_id="one", settings={"associations.by": "coplays"})
    assert manifest.jobs["ingest"].seconds == before["jobs"]["ingest"]["seconds"]
    assert manifest.tables["associations"].path != before["tables"]["associations"]["path"]
    assert (len(old.table("associations")), len(tastegraph.open(again.output).table("associations"))) == (0, 2)


def test_only_carries_over_tables_that_still_agree(again):
    tables = again(only="stats", run_id="two").tables
    assert (tables["item_stats"].path, tables["associations"].path) == ("runs/two/item_stats", "runs/one/associations")


def test_only_refuses_to_leave_stale_tables(again):
    with pytest.raises(UserError, match="--only ingest,stats,associations"):
        again(only="stats", settings={"plays.min_ms": 1})
    assert latest(again.output)["run"] == "one"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"plays.parquet": b"PAR1 cut short"}, r"plays\.parquet is damaged"),
        ({"plays.csv": "user,item,plays\na,x,0\n"}, r"plays\.csv holds no listens"),
    ],
)
def test_a_failed_run_leaves_the_last_one_published(again, tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        again(write(tmp_path / "bad", files), run_id="bad")
    with pytest.raises(UserError, match="ingest did not finish"):
        again(job="publish", run_id="bad")
    assert latest(again.output)["run"] == "one"


def test_a_launcher_needs_its_upstream_records(again):
    with pytest.raises(UserError, match="recommend needs tune, which has not finished in run one"):
        again(job="recommend", run_id="one")
    again(job="recommend", run_id="one", settings={"recommend.model": "popular"})
    assert "recommendations" not in latest(again.output)["tables"]
    assert again(job="publish", run_id="one").settings["recommend"]["model"] == "popular"
    assert tuples(tastegraph.open(again.output).table("recommendations"), "user", "item") == [("a", "y")]


def test_other_peoples_files_are_left_alone(again):
    write(again.output / "runs" / "mine", {"plays/notes.txt": "keep"})
    with pytest.raises(UserError, match="did not write"):
        again(run_id="mine")
    (again.output / "latest.json").write_text("[]")
    with pytest.raises(UserError, match="not a file that tastegraph wrote"):
        again()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": "alz"}, "Did you mean als"),
        ({"until": "soon"}, "not a time"),
        ({"input": "nowhere"}, "does not exist"),
    ],
)
def test_a_wrong_request_is_named(again, options, message):
    with pytest.raises(UserError, match=message):
        again(**options)


def test_any_run_id_is_a_safe_and_distinct_folder_name():
    ids = ["scheduled__2024-01-01T00:00:00+00:00", "scheduled__2024-01-01T00-00-00-00-00", "../..", "a/b", "_hidden"]
    names = [safe_run_id(given) for given in ids]
    assert len(set(names)) == len(ids) and all(name[0].isalnum() and not set(name) & set(":/+") for name in names)
    assert [safe_run_id(name) for name in names] == names
