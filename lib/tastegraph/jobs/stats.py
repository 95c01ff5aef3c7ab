"""Plays and listeners for each item; plays and items for each user."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.context import Context
from tastegraph.ingest.dataframes import prepare_metadata, prepare_plays
from tastegraph.log import catalogue


def item_stats(plays: DataFrame, items: DataFrame | None = None) -> DataFrame:
    """`items` gives names."""
    return _played(catalogue(prepare_plays(plays), prepare_metadata(items, "items")))


def user_stats(plays: DataFrame) -> DataFrame:
    return _count_by_user(prepare_plays(plays).where(F.col("plays") > 0))


def _count_by_user(plays: DataFrame) -> DataFrame:
    return plays.groupBy("user").agg(F.count("*").alias("items"), F.sum("plays").alias("plays"))


def _played(catalogue: DataFrame) -> DataFrame:
    return catalogue.where(F.col("listeners") > 0).select("item", "name", "listeners", "plays")


def run(context: Context) -> None:
    users = _count_by_user(context.table("plays")).sortWithinPartitions("user")
    context.save(item_stats=_played(context.table("catalogue")), user_stats=users)
