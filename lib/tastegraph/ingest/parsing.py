"""Parses an input's raw fields under given `ParseOptions`, and gives each bad row its reason."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from tastegraph.ingest import ids, times, values
from tastegraph.ingest.schema import ID_COLUMNS, NAME_COLUMNS, TIME_COLUMNS
from tastegraph.ingest.sources import RawInput, Source
from tastegraph.ingest.values import ParsedField

MAX_TEXT_LENGTH = 2000
ROW_COLUMNS = ("file", "text", "parse_error")
KEY_COLUMNS = (*ID_COLUMNS, "artist", "artist_id", "campaign", "artist_mbid", "track_mbid")
JOINED_NAME_COLUMNS = ("artist_name", "track_name")
"""Rows join on both kinds, so each needs one spelling. A name is never read as a number."""
NOT_A_TRACK = "not a track"
NOT_RATED = "not rated"
"""Reasons to leave a row out that do not make it a bad row."""
PLACEHOLDERS = {
    "artist_name": ("unknown artist", "[unknown]", "<unknown>", "[unknown artist]", "<unknown artist>"),
    "track_name": ("unknown track", "unknown title", "unknown song", "[unknown]", "<unknown>", "[unknown track]"),
}


@dataclass(frozen=True)
class ParseOptions:
    """What is decided from a whole input before its rows can be parsed."""

    multiline: bool = False
    normalized_columns: frozenset[str] = frozenset()
    """The text columns that are passed through Python, since some value needs it."""
    time_formats: Mapping[str, times.TimeFormat] = field(default_factory=dict)
    rating_range: tuple[float, float] | None = None


def parse_rows(raw: RawInput, source: Source, options: ParseOptions) -> DataFrame:
    """Return the parsed columns and `reason`, `is_malformed`, `is_date_only`, and on bad rows `file` and `text`."""
    rows = _normalize_texts(raw.rows, options)
    dtypes = {column: dtype for column, dtype in rows.dtypes if column not in ROW_COLUMNS}
    fields: dict[str, ParsedField] = {}
    for column, dtype in dtypes.items():
        if column in TIME_COLUMNS:
            rows, fields[column] = times.parse_time_column(rows, column, options.time_formats[column])
        else:
            fields[column] = values.parse_field(column, dtype)
    rows = rows.withColumns({f"{values.PARSED_PREFIX}{column}": parsed.value for column, parsed in fields.items()})
    fields = {column: ParsedField(values.get_parsed_column(column), parsed.error) for column, parsed in fields.items()}
    row_errors = _check_rows(fields, raw, source, options)
    if "seconds_played" in fields:
        seconds = fields.pop("seconds_played")
        milliseconds = fields.get("ms_played", ParsedField(F.lit(None), F.lit(None)))
        fields["ms_played"] = ParsedField(
            F.coalesce(milliseconds.value, seconds.value * 1000), F.coalesce(milliseconds.error, seconds.error)
        )
    fields.pop("episode", None)
    if source.name == "blocked" and fields.keys() > {"item"}:  # A row may give names in place of the id.
        fields["item"] = ParsedField(
            F.when(~values.is_missing(F.col("item"), dtypes["item"]), fields["item"].value),
            F.nullif(fields["item"].error, F.lit("item is missing")),
        )
    reason = F.coalesce("parse_error", *row_errors, *(parsed.error for parsed in fields.values()))

    def keep_if_bad(column: Column) -> Column:
        return F.when(F.col("reason").isNotNull(), column)

    return rows.withColumn("reason", reason).select(
        *(parsed.value.alias(column) for column, parsed in fields.items()),
        keep_if_bad(F.col("file")).alias("file"),
        keep_if_bad(F.substring("text", 1, MAX_TEXT_LENGTH)).alias("text"),
        "reason",
        F.col("parse_error").isNotNull().alias("is_malformed"),
        *(["is_date_only"] if "time" in fields else []),
    )


def _normalize_texts(rows: DataFrame, options: ParseOptions) -> DataFrame:
    texts = {
        column: values.convert_to_text(F.col(column), dtype)
        for column, dtype in rows.dtypes
        if dtype == "binary" or (column in KEY_COLUMNS and dtype.startswith("decimal"))
    }
    for column in options.normalized_columns:
        text = texts.get(column, F.col(column))
        if column in JOINED_NAME_COLUMNS:
            texts[column] = ids.normalize_name_column(text)
        else:  # A number that has lost digits keeps its spelling, by which it is rejected.
            texts[column] = F.when(values.is_rounded_number(text), text).otherwise(ids.normalize_id_column(text))
    return rows.withColumns(texts) if texts else rows


def _check_rows(
    fields: Mapping[str, ParsedField], raw: RawInput, source: Source, options: ParseOptions
) -> list[Column]:
    """Return the reasons that depend on several fields, or on the options."""
    errors = []
    if fields.keys() & NAME_COLUMNS.keys():
        errors.append(_check_item_names(fields, raw, source))
    if source.name == "ratings" and source.shares_files:
        errors.append(F.when(fields["rating"].error == "rating is missing", NOT_RATED))
    if "rating" in fields and options.rating_range:
        lowest, highest = options.rating_range
        is_outside = ~fields["rating"].value.between(lowest, highest)
        errors.append(F.when(is_outside, f"rating is outside the scale of {lowest:g} to {highest:g}"))
    if "clicks" in fields:
        errors.append(F.when(fields["clicks"].value > fields["impressions"].value, "more clicks than impressions"))
    return errors


def _check_item_names(fields: Mapping[str, ParsedField], raw: RawInput, source: Source) -> Column:
    def get_value(column: str) -> Column:
        return fields[column].value.cast("string") if column in fields else F.lit(None).cast("string")

    def is_placeholder(column: str) -> Column:
        return F.lower(get_value(column)).isin(*PLACEHOLDERS[column]).eqNullSafe(True)

    has_id = F.coalesce(F.nullif(get_value("item"), F.lit("")), get_value("track_mbid")).isNotNull()
    artist = F.coalesce(get_value("artist_mbid"), get_value("artist_name"))
    has_tracks = bool(fields.keys() & {"track_name", "track_mbid"})
    name = get_value("track_name") if has_tracks else artist
    if source.name == "blocked":
        return F.when(~has_id & F.coalesce(name, artist).isNull(), "item is missing")
    is_episode = get_value("track_mbid").startswith("spotify:episode:").eqNullSafe(True)
    is_not_music = get_value("episode").isNotNull() | (F.lit(raw.layout == "Spotify") & name.isNull())
    is_unknown = is_placeholder("track_name") | (is_placeholder("artist_name") & F.lit(has_tracks))
    name_bytes = F.octet_length(F.concat_ws(" - ", artist, get_value("track_name")))
    return (
        F.when(is_episode | (is_placeholder("track_name") & F.lit("item" not in fields)), NOT_A_TRACK)
        .when(has_id, F.lit(None))
        .when(is_not_music | is_unknown, NOT_A_TRACK)
        .when(name.isNull(), "item is missing")
        .when(name_bytes > values.MAX_ID_BYTES, f"item is over {values.MAX_ID_BYTES} bytes")
    )
