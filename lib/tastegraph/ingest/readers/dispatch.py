"""Chooses the reader for a source's format."""

from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.errors import UserError
from tastegraph.ingest import partitions
from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.readers import delimited, json_records, kdd, parquet
from tastegraph.ingest.sources import RawInput, Source


def read_source(storage: InputStorage, source: Source, multiline: bool = False) -> RawInput:
    """With `multiline`, a quoted field of a delimited file may hold line breaks, which takes a shuffle."""
    if source.format == "parquet":
        raw = parquet.read_parquet(storage, source)
    elif source.format == "jsonl":
        raw = json_records.read_json(storage, source)
    elif source.format == "kdd":
        raw = RawInput(kdd.read_kdd(storage, source))
    else:
        raw = delimited.read_delimited(storage, source, multiline)
    raw = partitions.attach_path_columns(raw, source, storage.get_uri)
    return replace(raw, rows=_join_date_and_time(raw.rows)) if "date" in raw.rows.columns else raw


def _join_date_and_time(rows: DataFrame) -> DataFrame:
    """Complete each `time` that is only a time of day, or empty, with the row's `date`."""
    if dict(rows.dtypes)["time"] != "string":
        return rows.drop("date")
    time = F.coalesce(F.trim("time"), F.lit(""))
    full_time = F.when(time.rlike(r"^(\d\d?:\d\d|$)"), F.concat_ws(" ", F.col("date").cast("string"), time)).otherwise(
        time
    )
    return rows.withColumn("time", full_time).drop("date")


def peek_headers(storage: InputStorage, source: Source) -> list[str]:
    """Return the headers of the first file without a Spark job, or none if it is unreadable."""
    first_source = replace(source, files=source.files[:1])
    try:
        if source.format == "parquet":
            return list(parquet.read_column_types(storage, source.files[0], source))
        if source.format == "jsonl":
            return json_records.peek_keys(storage, first_source)
        return [] if source.format == "kdd" else delimited.peek_header(storage, first_source)
    except UserError:
        return []
