"""Reads text files as rows of (file, split, text), where `split` is the offset at which the row's task started."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, cast

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from tastegraph.errors import UserError
from tastegraph.globs import literal
from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.readers.heads import MAX_LINE_BYTES, Head, make_line_length_error, translate_corrupt_data
from tastegraph.ingest.readers.streaming import iter_text_batches
from tastegraph.ingest.sources import Source
from tastegraph.storage import shown

NOT_UTF8 = "not UTF-8"
LINE_TOO_LONG = "too long"
MAX_STREAMED_FILE_BYTES = 1 << 30
HEAP_COPIES_PER_STREAMED_FILE = 4
PROBE_STRIDE_BYTES = 16 << 20
MAX_PROBES = 64


def read_lines(storage: InputStorage, source: Source, heads: Sequence[Head]) -> DataFrame:
    line_heads = [head for head in heads if head.is_line_readable]
    streamed_heads = [head for head in heads if not head.is_line_readable]
    parts = [_stream_files(storage, source, streamed_heads)] if streamed_heads else []
    if line_heads:
        _probe_line_lengths(storage, line_heads)
        lines = storage.spark.read.text([literal(head.file.path) for head in line_heads])
        file = F.col("_metadata.file_path").alias("file")
        parts.append(
            lines.select(file, F.col("_metadata.file_block_start").alias("split"), F.col("value").alias("text"))
        )
    return reduce(DataFrame.unionByName, parts)


def detect_fatal_error(text: Column) -> Column:
    """Return the parse errors that stop a run, and do not just reject the row."""
    return F.when(~F.is_valid_utf8(text), NOT_UTF8).when(F.octet_length(text) > MAX_LINE_BYTES, LINE_TOO_LONG)


def _probe_line_lengths(storage: InputStorage, heads: Sequence[Head]) -> None:
    """Refuse a huge line before Spark's reader buffers it, by looking for a line break at regular offsets.

    A compressed file cannot seek, so the probes cover its first gigabyte. Small files come first: they can hide most.
    """
    hadoop = cast(Any, storage.spark.sparkContext._jvm).org.apache.hadoop
    plain_bytes = sum(head.file.size for head in heads if not head.is_compressed)
    plain_stride = max(PROBE_STRIDE_BYTES, plain_bytes // MAX_PROBES)
    remaining_probes = MAX_PROBES

    def measure_line(stream: Any, path: str) -> int:
        length = hadoop.util.LineReader(stream).readLine(hadoop.io.Text(), 0, MAX_LINE_BYTES + 3)
        if length > MAX_LINE_BYTES + 2:  # The length includes the line break.
            raise make_line_length_error(shown(path))
        return length

    for head in sorted(heads, key=lambda head: head.file.size):
        file = head.file
        if not head.is_compressed and file.size > plain_stride:
            with storage.open_stream(file.path) as stream:
                for offset in range(plain_stride, file.size, plain_stride):
                    stream.seek(offset)
                    measure_line(stream, file.path)
        elif head.is_compressed and not head.is_whole_file and remaining_probes:
            with translate_corrupt_data(file), storage.open_stream(file.path, decompress=True) as stream:
                while remaining_probes:
                    remaining_probes -= 1
                    stream.skip(PROBE_STRIDE_BYTES)
                    if not measure_line(stream, file.path):
                        break


def _stream_files(storage: InputStorage, source: Source, heads: Sequence[Head]) -> DataFrame:
    size_limit = _get_streamed_size_limit(storage)
    heads_by_path = defaultdict(list)
    for head in heads:
        if not head.file.archive and head.file.size > size_limit:
            raise UserError(
                f"{shown(head.file.path)} is over {size_limit >> 20:,} MB, the limit for a file that one task must "
                "read whole. Split it, or save it as UTF-8 with one row a line, plain or as .gz."
            )
        heads_by_path[head.file.archive or head.file.path].append((storage.get_uri(head.file.path), head))
    heads_by_uri = {storage.get_uri(path): file_heads for path, file_heads in heads_by_path.items()}

    def split_files(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for stored_uri, content in zip(batch["file"], batch["content"], strict=True):
                data = content.as_py()
                for uri, head in heads_by_uri[stored_uri.as_py()]:
                    for texts in iter_text_batches(data, head, source):
                        yield pa.record_batch(
                            {"file": pa.repeat(uri, len(texts)), "text": pa.array(texts, pa.string())}
                        )

    stored_files = storage.spark.read.format("binaryFile").load([literal(path) for path in heads_by_path])
    contents = stored_files.select(F.col("_metadata.file_path").alias("file"), "content")
    return contents.mapInArrow(split_files, "file string, text string").withColumn("split", F.lit(0).cast("bigint"))


def _get_streamed_size_limit(storage: InputStorage) -> int:
    """In local mode, the heap that must hold the stored bytes is the driver's own."""
    context = storage.spark.sparkContext
    if not str(context.master).startswith("local"):
        return MAX_STREAMED_FILE_BYTES
    heap_bytes = cast(Any, context._jvm).java.lang.Runtime.getRuntime().maxMemory()
    return min(MAX_STREAMED_FILE_BYTES, heap_bytes // HEAP_COPIES_PER_STREAMED_FILE)
