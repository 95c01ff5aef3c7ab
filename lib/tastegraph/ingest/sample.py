"""Writes a small INPUT for development: some users, with all their rows and the metadata that goes with them."""

from collections.abc import Mapping, Sequence
from functools import reduce
from os import PathLike
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from tastegraph.concurrency import at_once
from tastegraph.errors import UserError
from tastegraph.failures import translate_spark_errors
from tastegraph.ingest import cleaning, loading
from tastegraph.ingest.discovery import discover_inputs
from tastegraph.ingest.schema import USER_COLUMNS
from tastegraph.session import is_small, session
from tastegraph.settings import Settings, load
from tastegraph.storage import Storage

USER_INPUTS = ("plays", "ratings", "pairs", "users", "friends", "following", "ads", "excluded")
ROWS_PER_FILE = 2_000_000


def sample(
    input: str | PathLike[str],
    dest: str | PathLike[str],
    users: int,
    *,
    min_items: int = 1,
    settings: Mapping[str, Any] | None = None,
    conf: str | None = None,
    spark: SparkSession | None = None,
) -> dict[str, int]:
    """Write the sample to the new directory `dest`, as Parquet with our names. Return each input's row count."""
    config = load(conf, settings)
    with session(spark, None, is_small(str(input))) as spark, translate_spark_errors(str(dest)):
        storage = Storage(spark)
        output_directory = storage.absolute(str(dest))
        if storage.names(output_directory):
            raise UserError(f"DEST {dest} is not empty. Name a new directory.")
        inventory = discover_inputs(spark, str(input), config)
        inventory.raise_faults()
        with loading.open_inputs(spark, inventory, config, None) as inputs:
            loading.raise_faults(inputs)
            tables = loading.prepare_inputs(inputs, None).tables
            selected_users = select_users(tables, users, min_items, config).localCheckpoint()
            if selected_users.isEmpty():
                raise UserError(f"No user in {input} has {min_items} items or more.")
            sampled_tables = _select_rows(tables, selected_users)

            def write_table(name: str) -> int:
                rows = sampled_tables[name].drop("event").localCheckpoint()
                if row_count := rows.count():  # An input with no rows would be refused.
                    rows.coalesce(1 + row_count // ROWS_PER_FILE).write.parquet(f"{output_directory}/{name}")
                return row_count

            return {name: count for name, count in at_once(write_table, sampled_tables, spark).items() if count}


def select_users(tables: Mapping[str, DataFrame], user_count: int, min_items: int, settings: Settings) -> DataFrame:
    """Return the users with the lowest seeded hashes, so that a larger sample holds every smaller one."""
    logs = [cleaning.select_listens(tables["plays"], settings.plays.min_ms)] if "plays" in tables else []
    if "ratings" in tables:
        logs.append(tables["ratings"])
    pairs = _union_columns(logs, "user", "item").distinct()
    eligible_users = pairs.groupBy("user").count().where(F.col("count") >= min_items)
    user_hash = F.xxhash64(F.lit(settings.seed), F.col("user").cast("string"))
    return eligible_users.orderBy(user_hash, "user").limit(user_count).select("user")


def _select_rows(tables: Mapping[str, DataFrame], users: DataFrame) -> dict[str, DataFrame]:
    """Return the users' rows, the links among them, and their items' metadata, with all users' tags."""
    sampled_tables = {name: tables[name] for name in USER_INPUTS if name in tables}
    for name, rows in sampled_tables.items():
        for column in (column for column in USER_COLUMNS if column in rows.columns):
            sampled_tables[name] = sampled_tables[name].join(users.toDF(column), column, "left_semi")
    item_tables = [rows for rows in sampled_tables.values() if "item" in rows.columns]
    items = _union_columns(item_tables, "item").distinct().localCheckpoint()
    for name in (name for name in ("items", "blocked", "tags") if name in tables):
        if "item" in tables[name].columns:
            sampled_tables[name] = tables[name].join(items, "item", "left_semi")
        elif "items" in sampled_tables and "artist" in sampled_tables["items"].columns:
            sampled_tables[name] = tables[name].join(sampled_tables["items"].select("artist"), "artist", "left_semi")
    return sampled_tables


def _union_columns(tables: Sequence[DataFrame], *columns: str) -> DataFrame:
    return reduce(DataFrame.union, (rows.select(*columns) for rows in tables))
