"""Reads one input into valid and rejected rows, deciding its formats from whole columns."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from urllib.parse import unquote

from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.ingest import ratings, time_inference, times, unread_columns
from tastegraph.ingest.erasure import split_into_fields
from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.ids import needs_normalization
from tastegraph.ingest.parsing import JOINED_NAME_COLUMNS, KEY_COLUMNS, NOT_A_TRACK, NOT_RATED, ParseOptions, parse_rows
from tastegraph.ingest.readers import delimited, heads, lines
from tastegraph.ingest.readers.dispatch import read_source
from tastegraph.ingest.schema import DENY_LISTS, MAIN_LOGS, TIME_COLUMNS, USER_COLUMNS
from tastegraph.ingest.sources import RawInput, Source
from tastegraph.ingest.time_formats import MICROSECONDS_PER_DAY
from tastegraph.settings import Settings
from tastegraph.storage import shown

MAY_BE_EMPTY = (*DENY_LISTS, "friends", "following", "tags", "ads", "aliases")
MIN_BYTES_TO_ASSUME_UNICODE = 8 << 20
"""A log of this size nearly always has a name to normalize, so it is not parsed once just to find that out."""


@dataclass(frozen=True)
class ValidatedInput:
    source: Source
    raw: RawInput
    options: ParseOptions
    rows: DataFrame
    """As `parse_rows` returns them. Call `rows.unpersist` after use."""
    row_count: int
    reasons: Counter[str]
    """The number of rejected rows for each reason."""
    left_out: Counter[str]
    """The number of rows that are neither used nor bad, for each reason."""
    skip_count: int
    untimed_count: int
    has_clock_times: bool
    """Whether any time is not at midnight. A column without one holds dates, whatever its type."""
    irregular_columns: frozenset[str]
    faults: Sequence[str] = ()
    """Why a run cannot use the input."""

    @property
    def valid_rows(self) -> DataFrame:
        """The input's columns. Plays with clock times also have `event`, which is equal where one play is repeated."""
        rows = self.rows.where(F.col("reason").isNull()) if self.reasons or self.left_out else self.rows
        if self.source.name == "plays" and self.has_clock_times:
            rows = rows.withColumn("event", F.when(~F.col("is_date_only"), F.unix_micros("time")))
        return rows.drop("file", "text", "reason", "is_malformed", "is_date_only")

    @property
    def rejected_rows(self) -> DataFrame:
        """(file, text, reason, users), where `users` are those whom the row may name: any field, if it is malformed."""
        user_ids = [F.col(column).cast("string") for column in USER_COLUMNS if column in self.rows.columns]
        users = F.array(*user_ids).cast("array<string>")
        if user_ids:
            users = F.when(F.col("is_malformed"), F.concat(users, split_into_fields(F.col("text")))).otherwise(users)
        file = F.url_decode(F.replace(F.regexp_replace("file", "^file:(//)?", ""), F.lit("+"), F.lit("%2B")))
        rows = self.rows.where(F.col("reason").isNotNull() & ~F.col("reason").isin(NOT_A_TRACK, NOT_RATED))
        return rows.select(file.alias("file"), "text", "reason", users.alias("users"))


def validate_input(storage: InputStorage, source: Source, settings: Settings, until: datetime | None) -> ValidatedInput:
    """Parse and count the rows under the usual options, and again after each decision that changes those."""
    raw = read_source(storage, source)
    is_large = sum(file.size for file in source.files) >= MIN_BYTES_TO_ASSUME_UNICODE
    options = ParseOptions(
        normalized_columns=frozenset(
            column
            for column, dtype in raw.rows.dtypes
            if is_large and column in JOINED_NAME_COLUMNS and dtype == "string"
        ),
        time_formats={
            column: time_inference.get_initial_format(storage.spark, source, column, until)
            for column in TIME_COLUMNS
            if column in raw.rows.columns
        },
        rating_range=settings.ratings.scale,
    )
    decisions: list[Callable[[ValidatedInput], ParseOptions]] = [_decide_multiline, _decide_spelling_and_times]
    if source.name == "ratings" and settings.ratings.scale is None:
        decisions.append(_decide_rating_range)
    if source.name in MAIN_LOGS and (settings.plays.half_life_days or settings.plays.look_back_days):
        decisions.append(_decide_last_time)
    validated = _parse_and_count(raw, source, options, settings)
    try:
        for decide in decisions:
            if (options := decide(validated)) != validated.options:
                validated.rows.unpersist()
                if options.multiline != validated.options.multiline:
                    raw = read_source(storage, source, options.multiline)
                validated = _parse_and_count(raw, source, options, settings)
        faults = [*_find_row_faults(validated, settings), *unread_columns.find_column_faults(source, raw)]
    except Exception:
        validated.rows.unpersist()
        raise
    return replace(validated, faults=faults)


def _decide_multiline(validated: ValidatedInput) -> ParseOptions:
    return replace(validated.options, multiline=delimited.UNCLOSED_QUOTE in validated.reasons)


def _decide_spelling_and_times(validated: ValidatedInput) -> ParseOptions:
    time_formats = dict(validated.options.time_formats)
    for column, time_format in time_formats.items():
        has_errors = any(reason.startswith(f"{column} ") for reason in validated.reasons)
        if has_errors and validated.source.time_format is None:
            usual_count = validated.row_count - validated.reasons.total() - validated.untimed_count
            rows = validated.raw.rows.where(F.col("parse_error").isNull())
            time_formats[column] = time_inference.infer_format(rows, column, time_format, usual_count)
    normalized_columns = validated.options.normalized_columns | validated.irregular_columns
    return replace(validated.options, normalized_columns=normalized_columns, time_formats=time_formats)


def _decide_rating_range(validated: ValidatedInput) -> ParseOptions:
    if validated.source.format == "kdd":
        return validated.options
    return replace(
        validated.options, rating_range=ratings.infer_valid_range(validated.valid_rows, validated.source.label)
    )


def _decide_last_time(validated: ValidatedInput) -> ParseOptions:
    if "time" not in validated.options.time_formats:
        return validated.options
    time_format = validated.options.time_formats["time"]
    latest = time_inference.find_last_plausible_time(validated.valid_rows) or time_format.latest
    return replace(validated.options, time_formats={"time": replace(time_format, latest=latest)})


def _parse_and_count(raw: RawInput, source: Source, options: ParseOptions, settings: Settings) -> ValidatedInput:
    """Rows are kept on the executors unless they are cheap to read again, as plain Parquet is."""
    rows = parse_rows(raw, source, options)
    if source.format != "parquet" or options.normalized_columns:
        rows.persist(StorageLevel.MEMORY_AND_DISK)
    text_columns = [
        column
        for column, dtype in raw.rows.dtypes
        if column in {*KEY_COLUMNS, *JOINED_NAME_COLUMNS} - options.normalized_columns
        and (dtype in ("string", "binary") or (dtype.startswith("decimal") and not dtype.endswith(",0)")))
    ]
    has_time = "time" in rows.columns
    conditions = {
        "skip_count": F.col("ms_played") < settings.plays.min_ms if "ms_played" in rows.columns else F.lit(False),
        "untimed_count": F.col("time").isNull() if has_time else F.lit(False),
        "clock_count": F.unix_micros("time") % MICROSECONDS_PER_DAY != 0 if has_time else F.lit(False),
        **{column: needs_normalization(F.col(column)) for column in text_columns},
    }
    counts = [F.count_if(condition).alias(name) for name, condition in conditions.items()]
    try:
        groups = rows.groupBy("reason", "file").agg(F.count("*").alias("row_count"), *counts).collect()
        for group in groups:
            if group.reason == lines.NOT_UTF8:
                raise heads.make_encoding_error(shown(unquote(group.file)), source)
            if group.reason == lines.LINE_TOO_LONG:
                raise heads.make_line_length_error(shown(unquote(group.file)))
    except Exception:
        rows.unpersist()  # Otherwise a repaired file would be read from the cache.
        raise
    reasons = Counter[str]()
    left_out = Counter[str]()
    for group in groups:
        if group.reason:
            (left_out if group.reason in (NOT_A_TRACK, NOT_RATED) else reasons)[group.reason] += group.row_count
    valid_groups = [group for group in groups if not group.reason]
    return ValidatedInput(
        source,
        raw,
        options,
        rows,
        row_count=sum(group.row_count for group in groups),
        reasons=reasons,
        left_out=left_out,
        skip_count=sum(group.skip_count for group in valid_groups),
        untimed_count=sum(group.untimed_count for group in valid_groups),
        has_clock_times=any(group.clock_count for group in valid_groups),
        irregular_columns=frozenset(column for column in text_columns if any(group[column] for group in groups)),
    )


def _find_row_faults(validated: ValidatedInput, settings: Settings) -> list[str]:
    source = validated.source
    if not validated.row_count:
        return [] if source.name in MAY_BE_EMPTY else [f"{source.label} has a header and no rows."]
    limit = 0 if source.name in DENY_LISTS else settings.input.max_rejected
    # An ambiguous date is no bad row, and dropping all of them would bend the log towards some days of the month.
    ambiguous_count = sum(
        count
        for reason, count in validated.reasons.items()
        if reason.endswith((times.AMBIGUOUS_ORDER, times.AMBIGUOUS_ZONE))
    )
    if validated.reasons.total() <= limit * validated.row_count and 2 * ambiguous_count <= validated.row_count:
        return []
    reason = validated.reasons.most_common(1)[0][0]
    example = validated.rejected_rows.where(F.col("reason") == reason).head(1)[0]
    return [
        f"{validated.reasons.total():,} of the {validated.row_count:,} rows in {source.label} are bad. "
        f"The commonest fault: {reason}, as in {example.text[:80]!r}. {_get_advice(reason, source, limit)}"
    ]


def _get_advice(reason: str, source: Source, limit: float) -> str:
    prefix = f"input.{source.name}"
    if reason.endswith(times.AMBIGUOUS_ZONE):
        return f"Name the zone, as in --set {prefix}.time_zone=Europe/London, with {prefix}.time_format if need be."
    if reason.endswith(times.AMBIGUOUS_ORDER):
        return f"State the order with --set {prefix}.time_format=DMY or MDY, or with a pattern such as dd/MM/yyyy."
    advice = f"Fix the file, or raise input.max_rejected from {limit:g}." if limit else "Fix the file."
    if reason.startswith(tuple(f"{column} " for column in TIME_COLUMNS)):
        return f"If the times have another format, give it with --set {prefix}.time_format=FORMAT. {advice}"
    if reason.startswith("rating is outside"):
        return f"If the scale is another, state it with --set 'ratings.scale=[LOWEST, HIGHEST]'. {advice}"
    return advice
