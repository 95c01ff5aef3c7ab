"""Joins the lines of a CSV row whose quoted field holds line breaks, in bounded memory and for a file of any size."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.ingest.readers.heads import MAX_LINE_BYTES

MAX_LINES_PER_ROW = 1000


@dataclass(frozen=True)
class RowSyntax:
    separator: str
    field_count: int
    open_pattern: str
    """Matches text that ends inside a quoted field."""


def join_quoted_lines(lines: DataFrame, syntax: RowSyntax) -> DataFrame:
    """Return (file, text), with one row for each CSV row. A line whose quote is never closed stays as it is."""
    is_open = F.col("text").contains('"') & F.col("text").rlike(syntax.open_pattern)
    numbered_lines = lines.withColumns({"line_index": F.monotonically_increasing_id(), "is_open": is_open})
    ordered_lines = numbered_lines.repartition("file").sortWithinPartitions("file", "split", "line_index")

    texts = ordered_lines.select("file", "text", "is_open")
    return texts.mapInArrow(lambda batches: join_batches(batches, syntax), "file string, text string")


def join_batches(batches: Iterable[pa.RecordBatch], syntax: RowSyntax) -> Iterator[pa.RecordBatch]:
    """Yield (file, text) for each row, from consecutive lines as (file, text, is_open)."""
    pending_lines = None
    for batch in chain(batches, [None]):
        if parts := [part for part in (pending_lines, batch) if part is not None]:
            rows, pending_lines = _join_batch(pa.concat_batches(parts), syntax, is_last=batch is None)
            yield rows


def _join_batch(lines: pa.RecordBatch, syntax: RowSyntax, is_last: bool) -> tuple[pa.RecordBatch, pa.RecordBatch]:
    """Return the finished rows, and the trailing lines whose row may continue in the next batch."""
    texts: list[str | None] = list(lines["text"].to_pylist())
    stop = len(lines) if is_last else max(0, len(lines) - MAX_LINES_PER_ROW)
    row_stop = 0
    for index in np.flatnonzero(lines["is_open"].to_numpy(zero_copy_only=False)[:stop]).tolist():
        if index < row_stop:
            continue
        row_lines = _find_row_lines(texts, index, syntax)
        if row_lines and lines["file"][index] == lines["file"][index + len(row_lines) - 1]:
            row_stop = index + len(row_lines)
            texts[index:row_stop] = ["\n".join(row_lines), *[None] * (len(row_lines) - 1)]
    stop = max(stop, row_stop)
    rows = pa.record_batch({"file": lines["file"][:stop], "text": pa.array(texts[:stop], pa.string())})
    return rows.drop_null(), lines[stop:]


def _find_row_lines(texts: list[str | None], start: int, syntax: RowSyntax) -> list[str] | None:
    """Return the lines of the row that opens a quote at `start`, or None if that quote is a stray one."""
    row_lines = [texts[start] or ""]
    size = len(row_lines[0])
    for index in range(start + 1, min(start + MAX_LINES_PER_ROW, len(texts))):
        line = texts[index] or ""
        row_lines.append(line)
        size += len(line) + 1
        if size > MAX_LINE_BYTES:
            return None
        closing_quote = re.match(r'(?:[^"]++|"")*+"', line)
        if closing_quote is None:
            continue
        remainder = line[closing_quote.end() :].lstrip(" ")
        if remainder and not remainder.startswith(syntax.separator):
            return None
        if not re.search(syntax.open_pattern, remainder):
            # Two stray quotes can enclose other rows. Text seldom has the header's number of fields on most lines.
            full_row_count = sum(text.count(syntax.separator) == syntax.field_count - 1 for text in row_lines)
            return None if full_row_count > 2 and 2 * full_row_count > len(row_lines) else row_lines
    return None
