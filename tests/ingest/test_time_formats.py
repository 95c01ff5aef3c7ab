"""The Arrow time parsers, against the standard library."""

from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tastegraph.ingest.time_formats import parse_numeric_times, parse_written_times

times = st.lists(st.datetimes(datetime(1951, 1, 1), datetime(2049, 1, 1)), min_size=1)


def format_times(values, pattern):
    """Return the texts, and the microseconds that the standard library reads from them."""
    texts = [value.strftime(pattern) for value in values]
    parsed = [datetime.strptime(text, pattern).replace(tzinfo=UTC) for text in texts]
    parsed = [time.replace(year=value.year) for time, value in zip(parsed, values, strict=True)]
    return pa.array(texts), [round(time.timestamp() * 1e6) for time in parsed]


@pytest.mark.parametrize(
    ("pattern", "date_order"),
    [
        ("%d/%m/%Y %H:%M:%S.%f", "DMY"),
        ("%m/%d/%y %I:%M %p", "MDY"),
        ("%y.%m.%d", "YMD"),
        ("%Y/%m/%d", None),
        ("%a, %d %b %Y %H:%M:%S", None),
        ("%B %d, %Y", None),
        ("%Y-%m-%dT%H:%M:%SZ", None),
    ],
)
@given(times)
def test_written_times_match_strptime(pattern, date_order, values):
    texts, expected = format_times(values, pattern)
    assert parse_written_times(texts, date_order, None).microseconds.tolist() == expected


@pytest.mark.parametrize(
    ("pattern", "number_format"), [("%Y%m%d", "yyyyMMdd"), ("%Y%m%d%H%M%S", "yyyyMMddHHmmss"), ("%m%d%Y", "MMddyyyy")]
)
@given(times)
def test_digit_patterns_match_strptime(pattern, number_format, values):
    texts, expected = format_times(values, pattern)
    assert parse_numeric_times(texts, number_format).tolist() == expected


@given(st.lists(st.dates(date(1990, 1, 1), date(2030, 1, 1))))
def test_a_zone_resolves_an_ambiguous_abbreviation(days):
    noons = [datetime(day.year, day.month, day.day, 12) for day in days]
    texts = pa.array([f"{noon:%Y-%m-%d %H:%M} BST" for noon in noons], pa.string())
    expected = [noon.replace(tzinfo=ZoneInfo("Europe/London")).timestamp() * 1e6 for noon in noons]
    assert parse_written_times(texts, None, "Europe/London").microseconds.tolist() == expected
    assert parse_written_times(texts, None, None).has_unknown_zone.all()


@given(st.lists(st.none() | st.text("0123456789-/.,: aEZ+é", max_size=25)))
def test_any_text_gives_a_time_or_nan(values):
    texts = pa.array(values, pa.string())
    for number_format in ("yyyyMMddHHmmssSSS", "spreadsheet", "seconds"):
        assert not np.isinf(parse_numeric_times(texts, number_format, "+01:00")).any()
    assert len(parse_written_times(texts, "DMY", "Asia/Tokyo").microseconds) == len(values)


def test_impossible_dates_and_clocks_are_not_read():
    texts = pa.array(["31/04/2024", "29/02/2023", "1/13/2024", "1/1/2024 24:00", "1 Foo 2024", "20240230", "20241301"])
    assert np.isnan(parse_written_times(texts, "DMY", None).microseconds).all()
    assert np.isnan(parse_numeric_times(texts, "yyyyMMdd")).all()
