"""Decides a time column's format, and which of its values are implausible, from the whole column."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from tastegraph.days import day_of
from tastegraph.errors import UserError
from tastegraph.ingest import time_formats, times
from tastegraph.ingest.sources import Source
from tastegraph.ingest.times import EARLIEST_MODERN_TIME, EARLIEST_TIME, TimeFormat

CLOCK_TOLERANCE = timedelta(2)
"""How far a time may lie in the future, for local times that are given as UTC."""
EARLIEST_RELEASE = datetime(1800, 1, 1, tzinfo=UTC)
NUMBER_FORMATS = ("spreadsheet", "yyyy", *time_formats.DIGIT_PATTERNS)
CONFLICT_WEIGHT = 100
"""The best format needs this many more fitting values than the next, for each value that only another format fits."""
OUTLIER_GAP_DAYS = 90
MAX_OUTLIER_SHARE = 0.01
MIN_ROWS_FOR_AN_OUTLIER = 20


def get_initial_format(spark: SparkSession, source: Source, column: str, until: datetime | None) -> TimeFormat:
    """Return the format that the settings give, or else the one that reads ISO 8601 and Unix times."""
    time_format = TimeFormat(zone=source.time_zone, has_written_dates=source.time_zone is not None)
    if column == "release_date":
        time_format = replace(time_format, earliest=EARLIEST_RELEASE)
    elif source.name != "pairs":  # A prediction may be for any time.
        time_format = replace(time_format, latest=max(filter(None, (datetime.now(UTC), until))) + CLOCK_TOLERANCE)
    if source.time_format is None:
        return time_format
    time_format = replace(time_format, earliest=min(time_format.earliest, EARLIEST_TIME))
    if source.time_format in ("spreadsheet", *time_formats.MICROSECONDS_PER_UNIT):
        return replace(time_format, number_format=source.time_format)
    if source.time_format.upper() in time_formats.DATE_ORDERS:
        return replace(time_format, date_order=source.time_format.upper(), has_written_dates=True)
    return replace(time_format, pattern=_validate_pattern(spark, source, source.time_format))


def _validate_pattern(spark: SparkSession, source: Source, setting: str) -> str:
    pattern = times.convert_strftime(setting) if "%" in setting else setting
    letters = times.get_pattern_letters(pattern or "")
    # Without a year, Spark would fill in 1970. Minutes without hours are a mistake for the month, `MM`.
    is_complete = "y" in letters and ("m" not in letters or bool(letters & set("HhKk")))
    if pattern and is_complete and letters <= set("yMdDHhKkmsSaXxZVO"):
        try:
            spark.range(1).select(F.try_to_timestamp(F.col("id").cast("string"), F.lit(pattern))).collect()
            return pattern
        except Exception as error:
            if "DATETIME_PATTERN" not in str(error) and "IllegalArgument" not in f"{type(error)} {error}":
                raise
    raise UserError(
        f"input.{source.name}.time_format cannot be {setting!r}. Give a pattern such as 'dd/MM/yyyy HH:mm:ss' or "
        f"'%d/%m/%Y', or one of DMY, MDY, YMD, spreadsheet, {', '.join(time_formats.MICROSECONDS_PER_UNIT)}. "
        f"For a zone's abbreviation, give input.{source.name}.time_zone."
    )


def infer_format(rows: DataFrame, column: str, initial_format: TimeFormat, usual_count: int) -> TimeFormat:
    """Return the one format that fits the unparsed `column`. Where none or several do, its values stay unreadable.

    `usual_count` is the number of values that `initial_format` reads as plausible times. The others are profiled.
    """
    rows, field = times.parse_time_column(rows.select(column), column, initial_format)
    unusual_values = rows.where(field.error.isNotNull()).select(
        F.make_valid_utf8(F.trim(F.col(column).cast("string"))).alias("text"),
        F.col("raw_time").between(EARLIEST_TIME, EARLIEST_MODERN_TIME).eqNullSafe(True).alias("is_early"),
    )
    counts = Counter[str]()
    numbers = []
    profile = unusual_values.mapInArrow(
        lambda batches: _profile_values(batches, initial_format), "name string, value double"
    )
    for name, value in profile.collect():
        if name == "number_bound":
            numbers.append(value)
        else:
            counts[name] += int(value)

    number_format = _choose_format({name: counts[name] for name in NUMBER_FORMATS}, counts["any_number_format"])
    if number_format == "yyyy" and column != "release_date":  # A year alone is too coarse to assume for a play.
        number_format = None
    if number_format and 2 * counts[number_format] <= counts["numbers"] + usual_count * (column != "release_date"):
        number_format = None
    time_format = replace(
        initial_format,
        number_format=number_format,
        date_order=_choose_format({order: counts[order] for order in time_formats.DATE_ORDERS}, counts["any_order"]),
        has_written_dates=initial_format.has_written_dates or counts["written"] > 0,
    )
    is_historic = (
        counts["early"] > usual_count + counts["written"] and 2 * counts["any_number_format"] <= counts["numbers"]
    )
    if is_historic and not (numbers and _may_be_calendar_numbers(min(numbers), max(numbers))):
        return replace(time_format, earliest=min(initial_format.earliest, EARLIEST_TIME))
    return time_format


def _profile_values(batches: Iterator[pa.RecordBatch], time_format: TimeFormat) -> Iterator[pa.RecordBatch]:
    """Yield rows of (name, value): how many values each format reads as plausible times, and the numbers' bounds."""
    earliest = time_format.earliest.timestamp() * 1e6
    latest = time_format.latest.timestamp() * 1e6 if time_format.latest else np.inf

    def is_plausible(microseconds: np.ndarray) -> np.ndarray:
        return (microseconds >= earliest) & (microseconds <= latest)

    for batch in batches:
        texts = batch["text"]
        is_early = batch["is_early"].to_numpy(zero_copy_only=False)
        numbers = time_formats.parse_numbers(texts)
        is_number = ~np.isnan(numbers)
        masks = {"numbers": is_number, "early": is_early}
        if is_number.any():
            masks |= {name: is_plausible(time_formats.parse_numeric_times(texts, name)) for name in NUMBER_FORMATS}
            masks["any_number_format"] = np.any([masks[name] for name in NUMBER_FORMATS], axis=0)
        for order in time_formats.DATE_ORDERS:
            written = time_formats.parse_written_times(texts, order, "UTC")
            masks[order] = written.depends_on_order & is_plausible(written.microseconds)
            masks["written"] = (written.depends_on_order | is_plausible(written.microseconds)) & ~is_early
            if not written.depends_on_order.any():
                break
        masks["any_order"] = np.any([masks[order] for order in time_formats.DATE_ORDERS if order in masks], axis=0)
        entries = [(name, float(mask.sum())) for name, mask in masks.items()]
        if is_number.any():
            entries += [("number_bound", np.nanmin(numbers)), ("number_bound", np.nanmax(numbers))]
        yield pa.record_batch(list(map(list, zip(*entries, strict=True))), ["name", "value"])


def _choose_format(fit_counts: Mapping[str, int], any_fit_count: int) -> str | None:
    best_count, second_count, *_ = sorted([*fit_counts.values(), 0, 0], reverse=True)
    if best_count - second_count <= CONFLICT_WEIGHT * (any_fit_count - best_count):
        return None
    return max(fit_counts, key=fit_counts.__getitem__)


def _may_be_calendar_numbers(minimum: float, maximum: float) -> bool:
    """Years, day numbers and `202412` span a narrow range, whereas seconds from an arbitrary start begin near 0."""
    return minimum >= 1900 and maximum < min(2 * minimum, times.MIN_UNIX_TIME)


def find_last_plausible_time(rows: DataFrame) -> datetime | None:
    """Return where the log ends, if a few rows follow that after a long gap. Those would move a look-back's window."""
    day_counts = sorted(rows.groupBy(day_of(F.col("time"))).count().dropna().collect(), reverse=True)
    row_count = sum(count for _, count in day_counts)
    allowed_count = max(MAX_OUTLIER_SHARE * row_count, row_count > MIN_ROWS_FOR_AN_OUTLIER)
    late_count = 0
    last_day = None
    for (day, count), (previous_day, _) in pairwise(day_counts):
        late_count += count
        if late_count > allowed_count:
            break
        if day - previous_day > OUTLIER_GAP_DAYS:
            last_day = previous_day
    return None if last_day is None else datetime.fromtimestamp(0, UTC) + timedelta(last_day + 1)
