"""Reads the start of a text file on the driver, to learn its compression and its first lines."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from py4j.protocol import Py4JJavaError

from tastegraph.concurrency import map_in_threads
from tastegraph.errors import UserError
from tastegraph.failures import format_damage_message, is_corrupt_data_error
from tastegraph.ingest import formats
from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.sources import Source
from tastegraph.storage import File, shown

HEAD_BYTES = 1 << 17
HEAD_LINE_COUNT = 20
MAX_LINE_BYTES = 1_000_000
COMPRESSED_BLOCK_BYTES = 1 << 20
"""A decompressor may need a whole block before it returns anything."""
HADOOP_ONLY_EXTENSIONS = (".snappy", ".deflate", ".lz4")
HADOOP_CODEC_EXTENSIONS = (".gz", ".bz2", ".zst", ".zstd", ".gzip", *HADOOP_ONLY_EXTENSIONS)


@dataclass(frozen=True)
class Head:
    file: File
    lines: list[str]
    """The first lines that are not blank. The last may be cut short."""
    is_compressed: bool
    is_whole_file: bool
    is_json_document: bool
    """Whether it is a JSON array or indented JSON, in which a line is not a row."""
    is_line_readable: bool
    """Whether Spark's line reader can read it. Any other file is streamed through one Python task."""


def read_heads(storage: InputStorage, source: Source) -> list[Head]:
    return map_in_threads(lambda file: read_head(storage, file, source), source.files)


def read_head(storage: InputStorage, file: File, source: Source) -> Head:
    data, compression = read_head_bytes(storage, file, HEAD_BYTES)
    is_whole_file = len(data) < HEAD_BYTES
    if not is_whole_file and not re.search(rb"[\r\n]", data[HEAD_BYTES // 2 :]):
        data, _ = read_head_bytes(storage, file, HEAD_BYTES + MAX_LINE_BYTES)
    formats.refuse_unsupported_content(file, data)
    if re.match(rb"PAR1[\x00-\x1f]", data):
        raise UserError(f"{shown(file.path)} is a Parquet file. Give --set input.{source.name}.format=parquet.")
    try:
        text = codecs.getincrementaldecoder(source.encoding)().decode(data).removeprefix("\ufeff")
    except UnicodeError:
        raise make_encoding_error(shown(file.path), source) from None
    if "\0" in text[:200]:
        raise make_encoding_error(shown(file.path), source)
    lines = [line for line in re.split("\r\n?|\n", text) if line.strip()]
    if not lines:
        raise UserError(
            f"{shown(file.path)} is empty." if is_whole_file else f"{shown(file.path)} starts with no text."
        )
    is_json_document = source.format == "jsonl" and (lines[0].lstrip().startswith("[") or lines[0].strip() == "{")
    if not is_json_document and max(map(len, lines)) > MAX_LINE_BYTES:
        raise make_line_length_error(shown(file.path))
    is_utf8 = codecs.lookup(source.encoding).name in ("utf-8", "utf-8-sig")
    is_line_readable = is_utf8 and not is_json_document and _is_decoded_by_hadoop(file, compression)
    if not is_line_readable and file.name.endswith(HADOOP_ONLY_EXTENSIONS):
        raise UserError(
            f"{shown(file.path)} has a compression that is read only for UTF-8 with one row a line. Use gzip."
        )
    return Head(file, lines[:HEAD_LINE_COUNT], bool(compression), is_whole_file, is_json_document, is_line_readable)


def read_head_bytes(storage: InputStorage, file: File, limit: int) -> tuple[bytes, str | None]:
    """Return up to `limit` decompressed bytes, and the compression's usual extension."""
    if file.name.endswith(HADOOP_ONLY_EXTENSIONS) and not file.archive:
        with translate_corrupt_data(file), storage.open_stream(file.path, decompress=True) as stream:
            return bytes(stream.readNBytes(limit)), file.name.rpartition(".")[2]
    raw_data = storage.read(file.path, limit)
    compression = formats.detect_compression(raw_data)
    if compression is None:
        return raw_data, None
    if len(raw_data) < file.size:
        raw_data = storage.read(file.path, limit + COMPRESSED_BLOCK_BYTES)
    data = bytearray()
    try:
        with formats.DECOMPRESSORS[compression](io.BytesIO(raw_data)) as stream:
            while len(data) < limit and (chunk := stream.read1(limit - len(data))):
                data += chunk
    except formats.DECOMPRESSION_ERRORS as error:
        if not isinstance(error, EOFError) or len(raw_data) == file.size:
            raise UserError(format_damage_message(shown(file.path))) from None
    return bytes(data), compression


def _is_decoded_by_hadoop(file: File, compression: str | None) -> bool:
    """Hadoop chooses a codec by the file's extension, which may not match its content."""
    if file.archive or compression in ("zst", "xz"):
        return False
    return (
        file.name.endswith(f".{compression}")
        if compression
        else not file.name.lower().endswith(HADOOP_CODEC_EXTENSIONS)
    )


@contextmanager
def translate_corrupt_data(file: File) -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        if is_corrupt_data_error(error):
            raise UserError(format_damage_message(shown(file.path))) from None
        raise


def make_encoding_error(path: str, source: Source) -> UserError:
    return UserError(
        f"{path} is not {source.encoding.upper()} text. Save it as UTF-8, or name its encoding, as in "
        f"--set input.{source.name}.encoding=cp1252 (or utf-16)."
    )


def make_line_length_error(path: str) -> UserError:
    return UserError(f"{path} has a line of over {MAX_LINE_BYTES:,} bytes, the limit. Save it with one row a line.")
