"""Reads Parquet files as rows of typed fields.

Spark's schema inference fails on a column type that it lacks, even an unused one, and on parts whose types differ. So
the footers are read here, and each group of parts with one schema is read with only its used columns.
"""

import json
import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_type

from tastegraph.concurrency import map_in_threads
from tastegraph.errors import UserError
from tastegraph.failures import format_damage_message
from tastegraph.globs import literal
from tastegraph.ingest import formats, headers
from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.sources import ColumnMapping, RawInput, Source
from tastegraph.ingest.values import FLOAT_TYPES, INTEGER_TYPES
from tastegraph.storage import File, shown

MAGIC = b"PAR1"
TAIL_BYTES = 1 << 12
MAX_FOOTER_BYTES = 64 << 20
UNSIGNED_TYPES = {8: "smallint", 16: "int", 32: "bigint", 64: "decimal(20,0)"}
STORED_TYPES = {"uuid": "binary", "halffloat": "binary", "timestamp_ns": "bigint"}
"""The type that Spark reads in place of one that it lacks."""


def read_parquet(storage: InputStorage, source: Source) -> RawInput:
    schemas = map_in_threads(lambda file: read_column_types(storage, file, source), source.files)
    paths_by_schema = defaultdict(list)
    for file, column_types in zip(source.files, schemas, strict=True):
        paths_by_schema[tuple(column_types.items())].append(file.path)
    mappings = []
    parts = []
    for schema, paths in paths_by_schema.items():
        mappings.append(headers.map_columns([name for name, _ in schema], source, shown(paths[0])))
        parts.append(_read_parts(storage, paths, schema, mappings[-1]))
    rows = _union_parts(parts)
    fields = [column for column in rows.columns if column != "file"]
    text = F.to_json(F.struct(*fields), {"ignoreNullFields": "false"})
    rows = rows.withColumns({"text": text, "parse_error": F.lit(None).cast("string")})
    time_headers = [
        name for schema in paths_by_schema for name, dtype in schema if dtype.startswith(("timestamp", "date"))
    ]
    return RawInput(rows, headers.merge_mappings(mappings), time_headers=time_headers)


def read_column_types(storage: InputStorage, file: File, source: Source) -> dict[str, str]:
    """Return each top-level column's type: Spark's name for it, a key of `STORED_TYPES`, or Arrow's name."""
    tail = storage.read(file.path, TAIL_BYTES, max(0, file.size - TAIL_BYTES))
    if len(tail) < 12 or not tail.endswith(MAGIC):
        raise _describe_invalid_file(storage, file, source)
    footer_size = struct.unpack("<I", tail[-8:-4])[0] + 8
    if len(tail) < footer_size <= min(file.size, MAX_FOOTER_BYTES):
        tail = storage.read(file.path, footer_size, file.size - footer_size)
    try:
        schema = pq.read_metadata(pa.BufferReader(MAGIC + tail)).schema
        arrow_schema = schema.to_arrow_schema()
    except OSError, pa.ArrowException:
        raise UserError(format_damage_message(shown(file.path))) from None
    columns = {column.path: column for column in schema}
    return {
        field.name: f"nested {field.type}" if field.name not in columns else _convert_type(columns[field.name])
        for field in arrow_schema
    }


def _convert_type(column: pq.ColumnSchema) -> str:
    logical_type = json.loads(column.logical_type.to_json())
    match column.logical_type.type, column.physical_type:
        case "NONE", "INT96":
            return "timestamp"
        case "TIMESTAMP", _ if logical_type["timeUnit"] == "nanoseconds":
            return "timestamp_ns"
        case "TIMESTAMP", _:
            is_instant = logical_type["isAdjustedToUTC"] or logical_type.get("is_from_converted_type")
            return "timestamp" if is_instant else "timestamp_ntz"
        case "INT", _ if not logical_type["isSigned"]:
            return UNSIGNED_TYPES[logical_type["bitWidth"]]
        case "INT", _:
            return from_arrow_type(pa.type_for_alias(f"int{logical_type['bitWidth']}")).simpleString()
        case "DECIMAL", _:
            return f"decimal({column.precision},{column.scale})"
        case (("STRING" | "ENUM" | "JSON"), _):
            return "string"
        case ((("DATE" | "UUID" | "TIME") as name), _):
            return name.lower()
        case "FLOAT16", _:
            return "halffloat"
    physical_types = {"BOOLEAN": "boolean", "INT32": "int", "INT64": "bigint", "FLOAT": "float", "DOUBLE": "double"}
    return physical_types.get(column.physical_type, "binary")


def _describe_invalid_file(storage: InputStorage, file: File, source: Source) -> UserError:
    head = storage.read(file.path, TAIL_BYTES)
    formats.refuse_unsupported_content(file, head)
    if compression := formats.detect_compression(head):
        return UserError(f"{shown(file.path)} is compressed as .{compression}, and is not Parquet. Decompress it.")
    if not head.startswith(MAGIC[: len(head)]) and b"\n" in head and b"\0" not in head:
        return UserError(
            f"{shown(file.path)} is text, and not Parquet. Give --set input.{source.name}.format=csv, tsv or jsonl."
        )
    return UserError(format_damage_message(shown(file.path)))


def _read_parts(
    storage: InputStorage, paths: Sequence[str], schema: Sequence[tuple[str, str]], mapping: ColumnMapping
) -> DataFrame:
    declarations = []
    values = []
    for column, index in mapping.indices.items():
        name, dtype = schema[index]
        if dtype.startswith("nested") or dtype == "time":
            advice = "Name a column with dates." if dtype == "time" else "Flatten it to one value a row."
            raise UserError(f"{shown(paths[0])} has the type {dtype} in its {name} column. {advice}")
        quoted_name = "`" + name.replace("`", "``") + "`"
        declarations.append(f"{quoted_name} {STORED_TYPES.get(dtype, dtype)}")
        values.append(_decode_stored_value(F.col(quoted_name), dtype).alias(column))
    rows = storage.spark.read.schema(", ".join(declarations)).parquet(*map(literal, paths))
    return rows.select(*values, F.col("_metadata.file_path").alias("file"))


def _decode_stored_value(value: Column, dtype: str) -> Column:
    if dtype == "uuid":
        return F.regexp_replace(F.lower(F.hex(value)), "^(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    if dtype == "timestamp_ns":
        return F.timestamp_micros(F.call_function("div", value, F.lit(1000)))
    if dtype == "halffloat":
        bits = F.conv(F.concat(F.hex(F.substring(value, 2, 1)), F.hex(F.substring(value, 1, 1))), 16, 10).cast("int")
        exponent = F.shiftright(bits, 10).bitwiseAND(31)
        significand = bits.bitwiseAND(1023) + F.when(exponent > 0, 1024).otherwise(0)
        magnitude = significand * F.pow(F.lit(2.0), F.greatest(exponent, F.lit(1)) - 25)
        return F.when(exponent < 31, F.when(bits >= 1 << 15, -magnitude).otherwise(magnitude))
    return value


def _union_parts(parts: Sequence[DataFrame]) -> DataFrame:
    """Give each column a type that holds its values in every part. A part that lacks a column has nulls in it."""
    dtypes: Mapping[str, set[str]] = defaultdict(set)
    for part in parts:
        for column, dtype in part.dtypes:
            dtypes[column].add(dtype)
    common_types = {column: _get_common_type(column_types) for column, column_types in dtypes.items()}
    cast_parts = [part.select(*(F.col(column).cast(common_types[column]) for column in part.columns)) for part in parts]
    return reduce(lambda rows, part: rows.unionByName(part, allowMissingColumns=True), cast_parts)


def _get_common_type(dtypes: set[str]) -> str:
    if len(dtypes) == 1:
        return next(iter(dtypes))
    if dtypes <= set(INTEGER_TYPES):
        return max(dtypes, key=INTEGER_TYPES.index)
    return "double" if dtypes <= {*INTEGER_TYPES, *FLOAT_TYPES} else "string"
