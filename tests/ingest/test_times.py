"""A time column's format is decided from all of its values."""

from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest

from fixtures import make_parquet, tuples
from tastegraph import UserError

pytestmark = pytest.mark.slow

DECEMBER_31 = datetime(2024, 12, 31, tzinfo=UTC)
LAST_SECOND = datetime(2024, 12, 31, 23, 59, 59, tzinfo=UTC)
FEBRUARY_1 = datetime(2024, 2, 1, tzinfo=UTC)


def make_log(times):
    return {"plays.csv": "user;item;time\n" + "".join(f"u;{index:03};{time}\n" for index, time in enumerate(times))}


def get_times(validated):
    return [time for _, time in tuples(validated.valid_rows, "item", "time")]


@pytest.mark.parametrize(
    "expected",
    [
        {"20241231": DECEMBER_31, "20240201": FEBRUARY_1, "0": None, "": None},
        {"45657.5": DECEMBER_31 + timedelta(hours=12), "45323": FEBRUARY_1},
        {"31/12/2024": DECEMBER_31, "01/02/2024": FEBRUARY_1, "31.12.2024 23:59:59": LAST_SECOND},
        ({"20241231235959": LAST_SECOND}),
        ({"202412312359": LAST_SECOND - timedelta(seconds=59)}),
        ({"31122024": DECEMBER_31, "1022024": FEBRUARY_1}),
        ({"12/31/24 11:59:59 PM": LAST_SECOND, "2/1/24 12:00 AM": FEBRUARY_1}),
        {
            "2024/12/31": DECEMBER_31,
            "31 Dec 2024": DECEMBER_31,
            "31-Dec-24": DECEMBER_31,
            "February 1st, 2024": FEBRUARY_1,
            "June 1, 2024": datetime(2024, 6, 1, tzinfo=UTC),
            "31 Dec 2024, 23:59": LAST_SECOND - timedelta(seconds=59),
            "Tue, 31 Dec 2024 23:59:59 GMT": LAST_SECOND,
            "2025-01-01 00:59:59 CET": LAST_SECOND,
            "2025-01-01 00:59:59 Europe/Paris": LAST_SECOND,
            "2024-12-31 18:59:59 -0500": LAST_SECOND,
            "2024-12-31 23:59:59 UTC": LAST_SECOND,
            "1970-01-01T00:00:00Z": None,
            "0000-00-00 00:00:00": None,
        },
        (
            {
                "5": datetime.fromtimestamp(5, UTC),
                "45000": datetime.fromtimestamp(45000, UTC),
                "600": datetime.fromtimestamp(600, UTC),
            }
        ),
    ],
    ids=lambda expected: next(iter(expected)),
)
def test_a_column_with_one_reading_is_read(read_input, expected):
    validated = read_input(make_log(expected))
    assert not validated.reasons
    assert get_times(validated) == list(expected.values())


def test_integer_dates_in_parquet_are_dates(read_input):
    files = {"plays.parquet": make_parquet(user=[1, 1], item=[1, 2], time=pa.array([20241231, 20240201], pa.int32()))}
    assert get_times(read_input(files)) == [DECEMBER_31, FEBRUARY_1]


@pytest.mark.parametrize(
    ("times", "settings", "expected"),
    [
        (["01/02/2024", "03/04/2024"], {"time_format": "dd/MM/yyyy"}, FEBRUARY_1),
        (["2024-06-01 12:00:00 BST"], {"time_zone": "Europe/London"}, datetime(2024, 6, 1, 11, tzinfo=UTC)),
        (["02/01/2024 0:00"], {"time_format": "%m/%d/%Y %H:%M"}, FEBRUARY_1),
        (["02/01/2024"], {"time_format": "MDY"}, FEBRUARY_1),
        (["20088", "19754"], {"time_format": "days"}, DECEMBER_31),
        (["202402", "202412"], {"time_format": "yyyyMM"}, FEBRUARY_1),
    ],
)
def test_an_ambiguous_column_names_the_setting_that_resolves_it(read_input, times, settings, expected):
    with pytest.raises(UserError, match=r"input\.plays\.time_format"):
        read_input(make_log(times), max_rejected=0.05)
    assert get_times(read_input(make_log(times), max_rejected=0, **settings))[0] == expected


def test_a_column_that_mixes_day_and_month_first_is_refused(read_input):
    with pytest.raises(UserError, match="ambiguous day and month"):
        read_input(make_log(["13/01/2024", "14/01/2024", "01/15/2024", *["01/02/2024"] * 97]), max_rejected=0.05)


@pytest.mark.parametrize("time_format", ["dd/mm/yyyy", "dd/MM", "%Q", "yyyy-MM-dd HH:mm z", "yyyy-MMMMMM"])
def test_an_unusable_time_format_is_refused(read_input, time_format):
    with pytest.raises(UserError, match=r"input\.plays\.time_format cannot be"):
        read_input(make_log(["2024-01-01"]), time_format=time_format)


def test_separate_date_and_time_columns_are_one_time(read_input):
    validated = read_input({"plays.csv": "user,item,Date,Time\nu,1,31/12/2024,23:59:59\nu,2,01/02/2024,\nu,3,,\n"})
    assert get_times(validated) == [LAST_SECOND, FEBRUARY_1, None]


def test_implausible_times_are_rejected(read_input):
    validated = read_input(make_log([*range(1717200000, 1717200010), 4102444800, 17, -1, "1900-01-01"]))
    assert validated.reasons == {"time is implausibly late": 1, "time is implausibly early": 3}


@pytest.mark.parametrize("setting", ["plays.look_back_days", ("plays.half_life_days")])
def test_one_late_row_does_not_move_the_end_of_the_log(run_ingest, setting):
    rows = [f"u{index // 5},a{index},{1717200000 + index % 5 * 86400}" for index in range(100)]
    files = {"plays.csv": "\n".join(["user,item,time", *rows, "u0,future,2208988800", "u0,late,2025-06-01"])}
    output = run_ingest(files, **{setting: 30})
    assert len(output.table("plays")) == 100
    assert tuples(output.table("rejected"), "reason") == [("time is implausibly late",)] * 2


@pytest.mark.parametrize(
    "directory", ["year=2024/month={:02}", "dt=2024-{:02}", "month=2024{:02}", "year=2024/x=1/month={}"]
)
def test_a_month_partition_is_its_month(load_rows, directory):
    files = {f"plays/{directory.format(month)}/part-0.csv": f"user,item\nu,{month}\n" for month in (1, 11, 12)}
    look_back = {"plays.look_back_days": 10, "plays.ever_heard": False}
    assert load_rows(files, until="2024-12-31", **look_back)["plays"] == [("12", "2024-12-01 00:00:00", "u")]


def test_partition_keys_are_columns(load_rows):
    files = {
        "plays/user=a%2Fb c/part-0.csv": "item\nx\n",
        "users/country=DE/part.parquet": make_parquet(user=["a/b c"]),
        "users/country=__HIVE_DEFAULT_PARTITION__/part.parquet": make_parquet(user=["d"]),
    }
    assert load_rows(files) == {"plays": [("x", "a/b c")], "users": [("DE", "a/b c"), (None, "d")]}


def test_a_repeated_event_counts_once_and_dates_add_up(run_ingest):
    rows = "a,x,2024-06-02T10:00:00Z\na,y,2024-06-03\na,z,\n"
    files = {
        "plays/1.csv": f"user,item,time\na,x,2024-06-01T10:00:00Z\n{rows}",
        "plays/2.csv": f"user,item,time\n{rows}a,x,1717322400\n",
    }
    output = run_ingest(files)
    assert tuples(output.table("plays"), "item", "plays") == [("x", 2), ("y", 2), ("z", 2)]
    assert ("x", date(2024, 6, 2), 1) in tuples(output.table("daily_plays"), "item", "day", "plays")
    assert output.manifest.jobs["ingest"].summary["duplicates"] == 2
    assert "Duplicates left out: 2" in output.manifest.jobs["ingest"].notes[0]


def test_timestamps_that_are_all_at_midnight_are_dates(read_input):
    validated = read_input({"plays.parquet": make_parquet(user=[1, 1], item=[1, 1], time=[DECEMBER_31] * 2)})
    assert "event" not in validated.valid_rows.columns


def test_release_dates_may_be_years_or_months(read_input):
    files = {
        "plays.csv": "user,item\na,1\n",
        "items.csv": "item,release_date\n1,1965\n2,2024-02\n3,2024-12-31\n4,0000\n5,9999-12-31\n",
    }
    release_dates = [time and time.date() for _, time in tuples(read_input(files, "items").valid_rows)]
    assert release_dates == [date(1965, 1, 1), date(2024, 2, 1), date(2024, 12, 31), None, date(9999, 12, 31)]
