"""Reads JSON Lines and JSON arrays as rows of text fields."""

import json
import re
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from tastegraph.errors import UserError
from tastegraph.ingest import headers
from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.readers.heads import HEAD_BYTES, read_head_bytes, read_heads
from tastegraph.ingest.readers.lines import detect_fatal_error, read_lines
from tastegraph.ingest.sources import RawInput, Source

MAX_KEYS = 1000
TRACK_METADATA = "track_metadata"
"""ListenBrainz's nested object, whose keys count as the row's own."""
NESTED_OBJECTS = ("mbid_mapping", "additional_info")
"""The objects inside it, in order of preference. Clients put arbitrary keys there, so only `NESTED_KEYS` are read."""
NESTED_KEYS = ("recording_mbid", "artist_mbids", "duration_played_ms", "duration_played")
COALESCED_COLUMNS = ("user", "time")
"""Rows of one file may give these under different keys."""


def read_json(storage: InputStorage, source: Source) -> RawInput:
    """A first pass finds the keys, since one that is optional may be absent from any number of rows."""
    lines = read_lines(storage, source, read_heads(storage, source))
    rows = _parse_objects(lines.where(F.col("text").rlike(r"\S")))
    keys_by_object = _collect_keys(rows, source)
    own_keys = {*keys_by_object["row"], *keys_by_object[TRACK_METADATA]} - {TRACK_METADATA, *NESTED_OBJECTS}
    fields = {key: _get_field(key, ["row", TRACK_METADATA]) for key in sorted(own_keys)}
    for name in NESTED_OBJECTS:
        for key in keys_by_object[name]:
            if key not in NESTED_KEYS:
                fields[f"{name}.{key}"] = _get_field(key, [name])
            else:
                fields[key] = _get_field(key, ["row", TRACK_METADATA, *NESTED_OBJECTS])
    if "artist_mbids" in fields and "artist_mbid" not in fields:
        # Several MBIDs credit a collaboration, which is none of those artists.
        fields["artist_mbid"] = F.regexp_extract(fields.pop("artist_mbids"), r'^\["([^"]+)"\]$', 1)
    names = list(fields)
    mapping = headers.map_columns(names, source, source.label)
    values = []
    for column, index in mapping.indices.items():
        is_coalesced = column in COALESCED_COLUMNS and column not in source.configured_headers
        synonyms = headers.get_synonyms(column, source.name) if is_coalesced else ()
        alternatives = [name for key in synonyms for name in names if headers.get_header_key(name) == key]
        if column == "time":  # `created_at` or `date` beside a play's own time is another event's.
            alternatives = [name for name in alternatives if headers.get_header_key(name) in synonyms[:4]]
        values.append(F.coalesce(*(fields[name] for name in [names[index], *alternatives])).alias(column))
    parse_error = detect_fatal_error(F.col("text")).when(F.col("row").isNull(), "not a JSON object")
    layout = "ListenBrainz" if keys_by_object[TRACK_METADATA] else "Spotify" if "spotify_track_uri" in names else None
    return RawInput(rows.select(*values, "file", "text", parse_error.alias("parse_error")), mapping, layout)


def peek_keys(storage: InputStorage, source: Source) -> list[str]:
    """Return the keys of the objects at the start of the first file."""
    text = read_head_bytes(storage, source.files[0], HEAD_BYTES)[0].decode(source.encoding, errors="replace")
    keys: set[str] = set()
    offset = 0
    while start := re.compile(r"\{").search(text, offset):
        try:
            value, offset = json.JSONDecoder().raw_decode(text, start.start())
        except ValueError, RecursionError:
            break
        metadata = value.get(TRACK_METADATA)
        keys |= {*value, *(metadata if isinstance(metadata, dict) else ())}
    return sorted(keys)


def _parse_objects(lines: DataFrame) -> DataFrame:
    """Add a map for the row and for each nested object. Numbers and deeper objects come as their text."""

    def parse_map(text: Column) -> Column:
        return F.from_json(text, "map<string,string>")

    rows = lines.withColumn("row", parse_map(F.btrim("text", F.lit("\ufeff"))))
    rows = rows.withColumn(TRACK_METADATA, parse_map(F.try_element_at("row", F.lit(TRACK_METADATA))))
    return rows.withColumns({name: parse_map(F.try_element_at(TRACK_METADATA, F.lit(name))) for name in NESTED_OBJECTS})


def _collect_keys(rows: DataFrame, source: Source) -> dict[str, list[str]]:
    """Return the sorted keys of the row and of each nested object."""
    objects = ("row", TRACK_METADATA, *NESTED_OBJECTS)
    key_lists = rows.select(F.posexplode(F.array(*(F.map_keys(name) for name in objects))).alias("index", "keys"))
    keys = key_lists.select("index", F.explode("keys").alias("key")).distinct().sort("index", "key")
    key_rows = keys.limit(4 * MAX_KEYS).collect()
    keys_by_object = {name: [row.key for row in key_rows if row[0] == index] for index, name in enumerate(objects)}
    if len(keys_by_object["row"]) + len(keys_by_object[TRACK_METADATA]) > MAX_KEYS:
        raise UserError(f"{source.label} has over {MAX_KEYS:,} different keys, the limit. Keep those that matter.")
    return keys_by_object


def _get_field(key: str, objects: Sequence[str]) -> Column:
    """Python writes a missing number as a bare `NaN`, which Spark returns inside quotes. A string has none."""
    text = F.trim(F.coalesce(*(F.try_element_at(name, F.lit(key)) for name in objects)))
    return F.when(~text.isin('"NaN"', '"Infinity"', '"-Infinity"'), text)
