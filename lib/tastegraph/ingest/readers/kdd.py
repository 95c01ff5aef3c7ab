"""Reads the files of Yahoo!'s KDD Cup 2011: blocks of one user's ratings, and the catalogue's hierarchy."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from tastegraph.errors import UserError
from tastegraph.ingest import formats
from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.readers.heads import Head, read_head_bytes, read_heads
from tastegraph.ingest.readers.lines import read_lines
from tastegraph.ingest.sources import Source
from tastegraph.storage import File

BLOCK_HEADER = r"^[^|\s]+\|\d{1,9}$"


class HierarchyFields(NamedTuple):
    """The index of each field in a hierarchy file. Albums and artists are rated too, so they are items."""

    album: int | None
    artist: int
    first_genre: int


class OpenBlock(NamedTuple):
    user: str | None
    remaining_row_count: int


HIERARCHY_FIELDS = {
    "track": HierarchyFields(1, 2, 3),
    "album": HierarchyFields(0, 1, 2),
    "artist": HierarchyFields(None, 0, 1),
}


def has_block_header(storage: InputStorage, file: File) -> bool:
    """Return whether a file opens as the KDD Cup's do: `user|count`, then a row with no bar."""
    if formats.get_extension(file.name) not in ("txt", "dat", ""):
        return False
    lines = read_head_bytes(storage, file, 200)[0].decode("utf-8-sig", errors="replace").strip().splitlines()
    return len(lines) > 1 and bool(re.match(BLOCK_HEADER, lines[0].strip())) and "|" not in lines[1]


def read_kdd(storage: InputStorage, source: Source) -> DataFrame:
    """Return the source's columns as text, with each row's `file`, `text` and `parse_error`."""
    heads = read_heads(storage, source)
    if source.name in ("items", "tags"):
        parts = [_parse_hierarchy(_read_trimmed_lines(storage, source, [head]), head.file, source) for head in heads]
        return reduce(DataFrame.unionByName, parts)
    rows = _attach_users(_read_trimmed_lines(storage, source, heads), source)
    rows = rows.withColumn("fields", F.split("text", r"\s+"))
    field_count = F.size("fields")
    is_rating = source.name == "ratings"
    # A test file has no scores, a validation file has them, and Track 1 ends each row with a day and a time.
    clock_seconds = F.try_element_at("fields", F.lit(-1)).try_cast("interval hour to second").cast("bigint")
    seconds = F.try_element_at("fields", F.lit(-2)).try_cast("int").cast("bigint") * 86_400 + clock_seconds
    time = F.when(field_count > 2, F.coalesce(seconds.cast("string"), F.lit("unreadable")))
    parse_error = (
        F.when(F.col("user").isNull(), "not in a user's block")
        .when(field_count > 4, "too many fields")
        .when(F.lit(is_rating) & (field_count % 2 == 1), "too few fields")
    )
    rating = [F.get("fields", 1).alias("rating")] if is_rating else []
    values = [F.get("fields", 0).alias("item"), *rating, time.alias("time")]
    return rows.select("user", *values, "file", "text", parse_error.alias("parse_error"))


def _read_trimmed_lines(storage: InputStorage, source: Source, heads: Sequence[Head]) -> DataFrame:
    text = F.btrim("text", F.lit(" \t"))
    return read_lines(storage, source, heads).where(text != "").withColumn("text", F.make_valid_utf8(text))


def _attach_users(lines: DataFrame, source: Source) -> DataFrame:
    """Return (file, text, user) for each row of a block."""
    lines = lines.withColumn("is_header", F.col("text").contains("|") & F.col("text").rlike(BLOCK_HEADER))
    initial_blocks = _find_initial_blocks(lines, source)

    def attach_in_partition(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        open_blocks = dict(initial_blocks)
        for batch in batches:
            file_indices = batch["file"].dictionary_encode().indices.to_numpy()
            splits = batch["split"].to_numpy()
            starts = np.flatnonzero(np.diff(file_indices, prepend=-1) | np.diff(splits, prepend=-1))
            for start, stop in pairwise([*starts, len(batch)]):
                key = batch["file"][start].as_py(), int(splits[start])
                rows, open_blocks[key] = _attach_in_batch(batch[start:stop], open_blocks[key])
                yield rows

    return lines.mapInArrow(attach_in_partition, "file string, text string, user string")


def _find_initial_blocks(lines: DataFrame, source: Source) -> dict[tuple[str, int], OpenBlock]:
    """Return, by file and split, the block that is open where the split starts."""
    is_header = F.col("is_header")
    summaries = lines.withColumn("line", F.monotonically_increasing_id()).groupBy("file", "split")
    splits = summaries.agg(
        F.max(F.when(is_header, F.struct("line", "text"))).alias("last_header"),
        F.max("line").alias("last_line"),
        F.count_if(~is_header).alias("row_count"),
        F.sum(F.when(is_header, F.substring_index("text", "|", -1).cast("bigint")).otherwise(0)).alias(
            "declared_count"
        ),
    ).collect()
    declared_count = sum(split.declared_count for split in splits)
    row_count = sum(split.row_count for split in splits)
    if declared_count > row_count:
        raise UserError(
            f"{source.label} declares {declared_count:,} rows and holds {row_count:,}. It is damaged or cut short."
        )
    initial_blocks = {}
    for file, file_splits in groupby(sorted(splits, key=lambda split: split[:2]), lambda split: split.file):
        block = OpenBlock(None, 0)
        for split in file_splits:
            initial_blocks[file, split.split] = block
            if split.last_header:
                user, count = split.last_header.text.split("|")
                block = OpenBlock(user, int(count) - (split.last_line - split.last_header.line))
            else:
                block = OpenBlock(block.user, block.remaining_row_count - split.row_count)
    return initial_blocks


def _attach_in_batch(lines: pa.RecordBatch, block: OpenBlock) -> tuple[pa.RecordBatch, OpenBlock]:
    """Return the rows with their users, and the block that is open after them."""
    is_header = lines["is_header"].to_numpy(zero_copy_only=False)
    headers = pc.split_pattern(lines["text"].filter(is_header), "|")
    users = pa.concat_arrays([pa.array([block.user], pa.string()), pc.list_element(headers, 0)])
    row_counts = pc.list_element(headers, 1).cast(pa.int64()).to_numpy()
    last_indices = np.r_[block.remaining_row_count - 1, np.flatnonzero(is_header) + row_counts]
    block_indices = np.cumsum(is_header)
    row_users = users.take(pa.array(block_indices, mask=np.arange(len(lines)) > last_indices[block_indices]))
    rows = pa.record_batch({"file": lines["file"], "text": lines["text"], "user": row_users})
    return rows.filter(~is_header), OpenBlock(users[-1].as_py(), int(last_indices[-1]) - len(lines) + 1)


def _parse_hierarchy(lines: DataFrame, file: File, source: Source) -> DataFrame:
    indices = next(indices for prefix, indices in HIERARCHY_FIELDS.items() if file.name.lower().startswith(prefix))
    fields = F.split("text", r"\s*\|\s*")

    def get_field(index: int | None) -> Column:
        return F.lit(None).cast("string") if index is None else F.nullif(F.get(fields, index), F.lit("None"))

    item = get_field(0).alias("item")
    row_columns = (
        F.col("file"),
        F.col("text"),
        F.when(F.size(fields) < indices.first_genre, "too few fields").alias("parse_error"),
    )
    if source.name == "items":
        return lines.select(
            item, get_field(indices.artist).alias("artist"), get_field(indices.album).alias("album"), *row_columns
        )
    genres = lines.withColumn("genre", F.explode(F.slice(fields, indices.first_genre + 1, 1000)))
    tags = genres.where(~F.col("genre").isin("None", ""))
    return tags.select(item, F.concat(F.lit("genre "), "genre").alias("tag"), *row_columns)
