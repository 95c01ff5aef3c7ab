"""Every file and column is read, or listed as unread, or stops the run."""

import re
import shlex

import pytest

import tastegraph
from fixtures import make_parquet, write
from tastegraph import UserError
from tastegraph.ingest.discovery import discover_inputs
from tastegraph.settings import load, parse_assignments

PLAYS = "user,item\na,x\n"
PART = make_parquet(user=["a"], item=["x"])


def get_advised_settings(message):
    """Return the settings of each `--set` in a message."""
    return [parse_assignments(shlex.split(assignment)) for assignment in re.findall(r"--set ('.*?')", message)]


@pytest.mark.parametrize(
    ("name", "input"),
    [
        ("erased_users.csv", ""),
        ("erased (1).csv", ""),
        ("GDPR requests.xlsx", ""),
        ("erased.csv.bak", ""),
        ("blocked.yaml", ""),
        ("erased.csv", "plays.csv"),
        ("blocklist.txt", "plays.csv"),
        ("plays_2.csv", ""),
        ("_plays.csv", ""),
        ("march.csv", ""),
        ("follows.csv", ""),
        ("tracks.csv", ""),
    ],
)
def test_an_unread_file_that_looks_like_an_input_stops_the_run_until_it_is_ignored(spark, tmp_path, name, input):
    path = str(write(tmp_path, {"plays.csv": PLAYS, name: PLAYS}) / input)
    (fault,) = discover_inputs(spark, path, load()).faults
    assert f"{tmp_path}/{name} looks like the input" in fault
    assert not discover_inputs(spark, path, load(None, get_advised_settings(fault)[-1])).faults


@pytest.mark.parametrize(("path", "name"), [("privacy/erased.csv", "erased"), ("2024-12/part-0.csv", "plays")])
def test_an_unread_directory_is_judged_by_its_files(spark, tmp_path, path, name):
    (fault,) = discover_inputs(spark, str(write(tmp_path, {"plays.csv": PLAYS, path: PLAYS})), load()).faults
    assert f"{path.partition('/')[0]} looks like the input `{name}`" in fault


def test_the_advice_for_an_unread_erasure_file_works(load_rows):
    files = {"plays.csv": PLAYS + "b,x\n", "erased (1).csv": "user\na\n"}
    with pytest.raises(UserError) as error:
        load_rows(files, "plays.csv")
    assert load_rows(files, "plays.csv", **get_advised_settings(str(error.value))[0])["plays"] == [("x", "b")]


def test_a_part_that_spark_hides_stops_the_run_and_markers_do_not(spark, tmp_path):
    markers = ["_SUCCESS", ".part-0.csv.crc", "_committed_12", "_temporary/0/part-1.csv", "._part-0.csv", ".DS_Store"]
    write(tmp_path, {f"plays/{name}": PLAYS for name in ["part-0.csv", *markers]})
    inventory = discover_inputs(spark, str(tmp_path), load())
    assert (len(inventory.sources["plays"].files), inventory.unread_files, inventory.faults) == (1, [], [])
    write(tmp_path, {"plays/_late.csv": PLAYS})
    assert "plays/_late.csv" in discover_inputs(spark, str(tmp_path), load()).faults[0]


@pytest.mark.parametrize(
    ("marker", "table_format"),
    [
        ("_delta_log/00000000000000000000.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "streaming"),
    ],
)
@pytest.mark.parametrize("input", ["", "plays", "plays/data", "plays/data/day=2024-01-01/part-0.parquet"])
def test_a_table_format_is_refused_by_name(spark, tmp_path, marker, table_format, input):
    write(tmp_path, {"plays/data/day=2024-01-01/part-0.parquet": PART, f"plays/{marker}": "{}"})
    with pytest.raises(UserError, match=table_format):
        discover_inputs(spark, str(tmp_path / input), load())


@pytest.mark.parametrize("time_header", ["date", "started_at", "created_at", "ts", "uts"])
def test_usual_headers_for_counts_and_times_are_understood(load_rows, time_header):
    actual = load_rows({"plays.csv": f"user,item,streams,{time_header}\na,x,50,2024-01-15\n"})
    assert actual["plays"] == [("x", "50", "2024-01-15 00:00:00", "a")]


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("user,item,total_plays\na,x,5\n", "a count"),
        ("user,item,eventDay\na,x,2024-01-01\n", "a time"),
        ("user,item,wann\na,x,2024-01-01\n", "a time"),
        ("user,item,score\na,x,5\n", "a rating"),
        ("user,artist,song_label\na,Band,One\n", "a track"),
    ],
)
def test_an_unread_column_that_could_change_the_result_stops_the_run(load_rows, text, description):
    with pytest.raises(UserError, match=f"looks like {description}") as error:
        load_rows({"plays.csv": text})
    read_settings, ignore_settings = get_advised_settings(str(error.value))
    assert load_rows({}, **read_settings) != load_rows({}, **ignore_settings)


def test_a_birth_date_without_an_age_stops_the_run(load_rows):
    with pytest.raises(UserError, match="'birth_year' that looks like an age"):
        load_rows({"plays.csv": PLAYS, "users.csv": "user,birth_year\na,2015\n"})


def test_a_one_way_list_is_not_taken_for_friends(load_rows):
    with pytest.raises(UserError, match="the input `following`"):
        load_rows({"plays.csv": PLAYS, "friends.csv": "follower,followee\na,b\n"})


def test_check_the_run_and_the_report_list_the_same_unread_input(spark, tmp_path):
    input = write(tmp_path / "in", {"plays.csv": "user,item,device,track_number\na,x,phone,3\n", "notes.txt": "hello"})
    manifest = tastegraph.run(input, tmp_path / "out", only="report", spark=spark)
    expected = ["Files not read: notes.txt.", "Columns of `plays` not read: device, track_number."]
    assert manifest.jobs["ingest"].notes == tastegraph.check(input, spark=spark)["notes"] == expected
    assert all(note in (tmp_path / "out" / manifest.report).read_text() for note in expected)


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        ({"plays.csv": PLAYS, "plays_2.csv": PLAYS}, {}),
        ({"plays.csv": "user,item,n\na,x,2\n"}, {}),
        ({"plays.csv": PLAYS, "erased.csv": "user\nA\n"}, {}),
        ({"plays.csv": PLAYS}, {"plays.look_back_days": 3}),
        ({"plays.csv": PLAYS}, {"input.level": "artist"}),
        pytest.param({"ratings.csv": "user,item,rating\na,x,2\n"}, {}, marks=pytest.mark.slow),
    ],
)
def test_check_reports_the_fault_that_stops_a_run(spark, tmp_path, files, settings):
    input = write(tmp_path / "in", files)
    with pytest.raises(UserError) as error:
        tastegraph.run(input, tmp_path / "out", settings=settings, only="ingest", spark=spark)
    assert tastegraph.check(input, settings=settings, spark=spark)["faults"] == [str(error.value)]
