"""Parses a time column in a given `TimeFormat`. Only unusual formats pass through Python."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from tastegraph.ingest import time_formats
from tastegraph.ingest.time_formats import MICROSECONDS_PER_DAY
from tastegraph.ingest.values import INTEGER_TYPES, ParsedField, is_missing, parse_number

EARLIEST_TIME = datetime(1900, 1, 2, tzinfo=UTC)
EARLIEST_MODERN_TIME = datetime(1980, 1, 1, tzinfo=UTC)
"""Earlier times in a recent log come from an unset clock, or from a number that is no Unix time."""
MIN_UNIX_TIME = 10**8
TIME_TYPES = ("timestamp", "timestamp_ntz", "date")

UNREADABLE = "is not a readable time"
AMBIGUOUS_ORDER = "has an ambiguous day and month"
AMBIGUOUS_ZONE = "has an ambiguous zone"
TOO_EARLY = "is implausibly early"
TOO_LATE = "is implausibly late"

_ISO_TIME = r"^\d{4}-\d\d?-\d\d?(?:[T ][\d:.]+ ?(?:Z|UTC|GMT)?(?:[+-]\d[\d:]*)?)?$"
_STRFTIME_CODES = {
    **{"Y": "yyyy", "y": "yy", "m": "M", "d": "d", "e": "d", "b": "MMM", "B": "MMMM", "j": "D"},
    **{"H": "H", "I": "h", "M": "mm", "S": "ss", "f": "SSSSSS", "p": "a", "z": "[XXX][XX]"},
    **{"F": "yyyy-MM-dd", "T": "HH:mm:ss"},
}


@dataclass(frozen=True)
class TimeFormat:
    """How one column is read. With no field set, it holds ISO 8601 and Unix times in any unit."""

    number_format: str | None = None
    """As `time_formats.parse_numeric_times` takes it."""
    has_written_dates: bool = False
    date_order: str | None = None
    """One of `time_formats.DATE_ORDERS`, for dates such as 01/02/2024."""
    pattern: str | None = None
    """A Java pattern that every value must fit, in place of the fields above."""
    zone: str | None = None
    earliest: datetime = EARLIEST_MODERN_TIME
    latest: datetime | None = None


def convert_strftime(pattern: str) -> str | None:
    """Return the Java pattern for a pattern with `%` codes, or None if a code has no counterpart."""
    tokens = re.findall(r"%-?.|[^%]+", pattern)
    parts = []
    for index, token in enumerate(tokens):
        if not token.startswith("%"):
            parts.append(re.sub(r"[A-Za-z\[\]{}#]+", r"'\g<0>'", token))
            continue
        if (code := _STRFTIME_CODES.get(token[-1])) is None:
            return None
        neighbours = tokens[max(index - 1, 0) : index] + tokens[index + 1 : index + 2]
        needs_two_digits = code in ("M", "d", "H", "h") and any(other.startswith("%") for other in neighbours)
        parts.append(code * 2 if needs_two_digits else code)
    return "".join(parts)


def get_pattern_letters(pattern: str) -> set[str]:
    return set(re.sub(r"'[^']*'|[^A-Za-z]", "", pattern))


def parse_time_column(rows: DataFrame, column: str, time_format: TimeFormat) -> tuple[DataFrame, ParsedField]:
    """Return `rows` with the columns `raw_time` and `is_date_only`, and the field as expressions over those."""
    dtype = dict(rows.dtypes)[column]
    field = F.col(column)
    text = F.trim(field.cast("string"))
    error = F.lit(UNREADABLE)
    if dtype in TIME_TYPES:
        time = field.cast("timestamp")
        if dtype == "timestamp_ntz" and time_format.zone:
            time = F.to_utc_timestamp(time, time_format.zone)
        has_clock = F.lit(dtype != "date")
    elif time_format.pattern:
        letters = get_pattern_letters(time_format.pattern)
        time = F.try_to_timestamp(F.regexp_replace(text, r"^(\d+)\.0$", "$1"), F.lit(time_format.pattern))
        has_clock = F.lit(bool(letters & set("HhKk")))
        if time_format.zone and letters & set("HhKk") and not letters & set("XxZVO"):
            time = F.to_utc_timestamp(time, time_format.zone)
    else:
        time = _parse_usual_time(field, dtype, column, time_format)
        has_clock = text.contains(":") | ~text.contains("-") if dtype == "string" else F.lit(True)
        if time_format.number_format or time_format.has_written_dates:
            rows = rows.withColumn("unusual_time", _parse_in_python(text, time_format))
            time = F.coalesce(F.timestamp_micros("unusual_time.microseconds"), time)
            has_clock = F.coalesce("unusual_time.has_clock", has_clock)
            error = F.col("unusual_time.error")
    rows = rows.withColumns({"raw_time": time, "is_date_only": ~has_clock})
    time = F.col("raw_time")
    is_unknown = is_missing(field, dtype) | (F.unix_micros(time) == 0).eqNullSafe(True)
    if dtype not in TIME_TYPES:  # Databases write zeros for an unknown time, as in `0000-00-00 00:00:00`.
        is_unknown |= text.startswith("0") & text.rlike(r"^[-0:. T]+$")
    reason = F.when(time.isNull(), error).when(time < F.lit(time_format.earliest), TOO_EARLY)
    reason = reason.when(time > F.lit(time_format.latest or datetime.max.replace(tzinfo=UTC)), TOO_LATE)
    return rows, ParsedField(F.when(~is_unknown, time), F.when(~is_unknown, F.concat(F.lit(f"{column} "), reason)))


def _parse_usual_time(field: Column, dtype: str, column: str, time_format: TimeFormat) -> Column:
    if dtype != "string":
        return _parse_unix_time(field.cast("bigint") if dtype in INTEGER_TYPES else parse_number(field, dtype), column)
    text = F.trim(field)
    # Nanoseconds have more digits than a double holds, and a decimal holds any number of them.
    number = F.when(
        text.rlike(r"^-?\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?$"),
        F.replace(text, F.lit(","), F.lit(".")).try_cast("decimal(25,6)"),
    )
    time = _parse_unix_time(number, column)
    if column == "release_date":
        time = F.coalesce(F.when(text.rlike(r"^\d{4}(-\d\d)?$"), text.try_cast("timestamp")), time)
    # With a zone, Python reads ISO 8601 too.
    return time if time_format.zone else F.coalesce(time, F.when(text.rlike(_ISO_TIME), text.try_cast("timestamp")))


def _parse_unix_time(number: Column, column: str) -> Column:
    """The unit follows from the magnitude: the ranges of the four do not overlap between 1973 and 5138."""
    magnitude = F.abs(number.cast("double"))
    microseconds = (
        F.when(magnitude < (MIN_UNIX_TIME if column == "release_date" else 0), None)
        .when(magnitude <= 1e11, (number * 1_000_000).try_cast("bigint"))
        .when(magnitude <= 1e14, (number * 1000).try_cast("bigint"))
        .when(magnitude <= 1e17, number.try_cast("bigint"))
        .otherwise(F.call_function("div", number.try_cast("bigint"), F.lit(1000)))
    )
    return F.timestamp_micros(microseconds)


def _parse_in_python(text: Column, time_format: TimeFormat) -> Column:
    """Return a struct of `microseconds` and `has_clock`, which are null for other formats, and `error`."""

    def parse_array(texts: pa.Array) -> pa.Array:
        written = time_formats.parse_written_times(texts, time_format.date_order, time_format.zone)
        microseconds = written.microseconds
        has_clock = written.has_clock
        if number_format := time_format.number_format:
            numeric_times = time_formats.parse_numeric_times(texts, number_format, time_format.zone)
            has_clock |= (numeric_times % MICROSECONDS_PER_DAY > 0) | (
                ~np.isnan(numeric_times) & ("HH" in number_format or number_format.endswith("seconds"))
            )
            microseconds = np.fmax(microseconds, numeric_times)
        is_order_unknown = written.depends_on_order & (time_format.date_order is None)
        error_indices = np.select([is_order_unknown, written.has_unknown_zone], [1, 2])
        is_unparsed = np.isnan(microseconds)
        return pa.StructArray.from_arrays(
            [
                pa.array(np.nan_to_num(microseconds).astype(np.int64), mask=is_unparsed),
                pa.array(has_clock, mask=is_unparsed),
                pa.array([UNREADABLE, AMBIGUOUS_ORDER, AMBIGUOUS_ZONE]).take(error_indices),
            ],
            ["microseconds", "has_clock", "error"],
        )

    schema = "microseconds bigint, has_clock boolean, error string"
    return F.arrow_udf(parse_array, schema)(F.make_valid_utf8(text))  # type: ignore[call-overload]
