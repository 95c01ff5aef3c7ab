"""Shows what a run would read from INPUT, and how much work that is."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from os import PathLike
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from tastegraph.blocks.building import too_many_items
from tastegraph.errors import UserError
from tastegraph.failures import translate_spark_errors
from tastegraph.ingest import cleaning, history, loading
from tastegraph.ingest.artists import roll_up_to_artists
from tastegraph.ingest.discovery import discover_inputs
from tastegraph.ingest.ratings import compute_scale
from tastegraph.ingest.validation import ValidatedInput
from tastegraph.request import instant
from tastegraph.session import is_small, session
from tastegraph.settings import Settings, load

SAMPLE_ROW_COUNT = 3


def check(
    input: str | PathLike[str],
    *,
    settings: Mapping[str, Any] | None = None,
    conf: str | None = None,
    until: str | date | None = None,
    spark: SparkSession | None = None,
) -> dict[str, Any]:
    """Return each input's layout, columns, first rows and rejected rows, and the log's size.

    `notes` holds what a run would say about its input, and `faults` what would stop it.
    """
    config = load(conf, settings)
    until_time = None if until is None else instant(until)
    with session(spark, None, is_small(str(input))) as spark, translate_spark_errors("Spark's scratch directory"):
        inventory = discover_inputs(spark, str(input), config, until_time)
        with loading.open_inputs(spark, inventory, config, until_time) as inputs:
            unread_columns = loading.list_unread_columns(inputs)
            descriptions = {name: _describe_input(inputs[name], unread_columns[name]) for name in inputs}
            notes = loading.describe_inputs(inventory, inputs, config, until_time)
            faults = [*inventory.faults, *loading.list_faults(inputs)]
            work = dict.fromkeys(("items", "users", "pairs", "longest_history", "paths"), 0)
            try:
                prepared = loading.prepare_inputs(inputs, until_time)
                notes += prepared.notes
                work = _measure_work(prepared.tables, config, until_time, loading.get_main_log(inputs).source.label)
            except UserError as error:
                faults.append(str(error))
    if refusal := too_many_items(work["items"]):
        faults.append(refusal)
    unread_files = list(inventory.unread_files)
    return {"inputs": descriptions, "unread_files": unread_files, "work": work, "notes": notes, "faults": faults}


def _describe_input(validated: ValidatedInput, unread_headers: Sequence[str]) -> dict[str, Any]:
    source = validated.source
    valid_rows = validated.valid_rows.drop("event")
    first_rows = valid_rows.select(*(F.col(name).cast("string") for name in valid_rows.columns)).head(SAMPLE_ROW_COUNT)
    return {
        "path": source.label,
        "layout": validated.raw.layout or source.layout,
        "format": source.format,
        "bytes": sum(file.size for file in source.files),
        "columns": validated.raw.mapping.headers_by_column,
        "unused": list(unread_headers),
        "first_rows": [row.asDict() for row in first_rows],
        "rows": validated.row_count,
        "rejected": dict(validated.reasons.most_common()),
        "rejected_share": validated.reasons.total() / max(validated.row_count, 1),
        "skips": validated.skip_count,
    }


def _measure_work(
    tables: Mapping[str, DataFrame], settings: Settings, until: datetime | None, label: str
) -> dict[str, int]:
    """`paths` is the cost of co-plays: the sum of the squared lengths of the users' histories."""
    if settings.input.level == "artist":
        tables = roll_up_to_artists(tables)
    selected = history.select_history(tables, settings.plays, until)
    listens = selected.listens
    love_from = None
    if listens is None:
        assert selected.ratings is not None
        ratings = cleaning.select_latest_ratings(selected.ratings)
        love_from = compute_scale(ratings, settings.ratings).love_from
        listens = history.convert_ratings_to_listens(ratings, love_from).where(F.col("plays") > 0)
    pairs = listens.select("user", "item").distinct().localCheckpoint()
    length = F.col("count")
    totals = {
        "users": F.count("*"),
        "pairs": F.sum(length),
        "longest_history": F.max(length),
        "paths": F.sum(length * length),
    }
    row = pairs.groupBy("user").count().agg(*(total.alias(name) for name, total in totals.items())).head(1)[0]
    if not row.users:
        raise UserError(history.describe_empty_history(label, love_from))
    return {"items": pairs.select("item").distinct().count(), **row.asDict()}
