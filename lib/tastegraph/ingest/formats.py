"""Tells a file's format from its name and its first bytes, and refuses the formats that are not read."""

import bz2
import gzip
import lzma
import posixpath
import re
import zlib
from collections.abc import Callable, Iterable
from compression import zstd
from typing import IO, Any

from tastegraph.errors import UserError
from tastegraph.storage import File, Storage, is_file_system_root, shown

FORMATS_BY_EXTENSION = {
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    **dict.fromkeys(("csv", "txt", "dat"), "csv"),
    **dict.fromkeys(("tsv", "tab"), "tsv"),
    **dict.fromkeys(("jsonl", "ndjson", "json", "listens"), "jsonl"),
}
UNSUPPORTED_EXTENSIONS = {
    **dict.fromkeys(("xlsx", "xls", "xlsm", "xlsb"), "an Excel workbook"),
    **dict.fromkeys(("ods", "numbers"), "a spreadsheet"),
    **dict.fromkeys(("feather", "arrow"), "an Arrow file"),
    **dict.fromkeys(("sqlite", "sqlite3", "db", "duckdb"), "a database"),
    **dict.fromkeys(("tar", "tgz"), "a tar archive"),
    "orc": "an ORC file",
    "avro": "an Avro file",
    "7z": "a 7-Zip archive",
    "rar": "a RAR archive",
}
UNSUPPORTED_SIGNATURES = {
    rb"PK\x03\x04.*(?:xl/|\[Content_Types\])": "an Excel workbook (xlsx)",
    rb"PK\x03\x04": "a zip archive",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook (xls)",
    rb"ORC[\x00-\x1f\x80-\xff]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"ARROW1": "an Arrow file",
    rb"SQLite format 3": "an SQLite database",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"Rar!\x1a": "a RAR archive",
    rb"%PDF-": "a PDF document",
    rb".{257}ustar[\x00 ]": "a tar archive",
}
COMPRESSION_SIGNATURES = {
    "gz": rb"\x1f\x8b",
    "bz2": rb"BZh\d(?:1AY&SY|\x17rE8P)",
    "zst": rb"\x28\xb5\x2f\xfd",
    "xz": rb"\xfd7zXZ",
}
DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "zst": zstd.open,
    "xz": lzma.open,
}
DECOMPRESSION_ERRORS = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError)
COMPRESSION_SUFFIX = r"(?:\.(?:gz|gzip|bz2|zst|zstd|xz|snappy|deflate|lz4))?"
TABLE_FORMAT_DIRECTORIES = {
    r"_delta_log": "a Delta table",
    r"\.hoodie": "a Hudi table",
    r"_spark_metadata": "the sink of a Spark streaming query",
    r"(?:delete_)?delta_\d{7,}_\d{7,}.*": "a transactional Hive table",
}


def get_extension(name: str) -> str:
    """Return the extension in lower case, without that of any compression, or an empty string."""
    uncompressed_name = re.sub(f"{COMPRESSION_SUFFIX}$", "", name.lower())
    return posixpath.splitext(uncompressed_name)[1][1:]


def get_stem(name: str) -> str:
    """Return the name in lower case, without the extensions of a format that is read and of any compression."""
    return re.sub(rf"(?:\.(?:{'|'.join(FORMATS_BY_EXTENSION)}))?{COMPRESSION_SUFFIX}(?:\.zip)?$", "", name.lower())


def get_format(file: File, input_name: str) -> str:
    extension = get_extension(file.name)
    if extension in UNSUPPORTED_EXTENSIONS:
        raise make_unsupported_format_error(file, UNSUPPORTED_EXTENSIONS[extension])
    if extension not in FORMATS_BY_EXTENSION:
        raise UserError(
            f"The name {shown(file.path)} does not say its format. "
            f"Give --set input.{input_name}.format=parquet, csv, tsv or jsonl."
        )
    return FORMATS_BY_EXTENSION[extension]


def detect_compression(head: bytes) -> str | None:
    return next((name for name, signature in COMPRESSION_SIGNATURES.items() if re.match(signature, head)), None)


def refuse_unsupported_content(file: File, head: bytes) -> None:
    for signature, description in UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            raise make_unsupported_format_error(file, description)


def make_unsupported_format_error(file: File, description: str) -> UserError:
    return UserError(
        f"{shown(file.path)} is {description}, a format that is not read. Save it as Parquet, CSV, TSV or JSON Lines."
    )


def refuse_table_format(storage: Storage, directory: str, entries: Iterable[File]) -> None:
    """Refuse a directory whose own log decides which of its files are live."""
    for entry in (entry for entry in entries if entry.is_directory):
        descriptions = [text for pattern, text in TABLE_FORMAT_DIRECTORIES.items() if re.fullmatch(pattern, entry.name)]
        if entry.name == "metadata" and any(".metadata.json" in name for name in storage.names(entry.path)):
            descriptions.append("an Iceberg table")
        if descriptions:
            raise UserError(
                f"{shown(directory)} is {descriptions[0]}, whose files may include deleted or uncommitted rows. "
                "Read it with its own library, and export the live rows as Parquet."
            )


def refuse_enclosing_table_format(storage: Storage, path: str, is_directory: bool) -> None:
    """Refuse a file, a partition or the `data` directory of such a table."""
    while not is_file_system_root(path) and (not is_directory or re.fullmatch(r"data|.+=.*", posixpath.basename(path))):
        path = posixpath.dirname(path)
        is_directory = True
        candidates = (f"{path}/{name}" for name in ("_delta_log", ".hoodie", "_spark_metadata", "metadata"))
        refuse_table_format(storage, path, map(storage.get_status, filter(storage.exists, candidates)))
