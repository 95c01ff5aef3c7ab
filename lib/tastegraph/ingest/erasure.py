"""Removes the erased users from every input. A near miss stops the run, since ignoring it would publish the user."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from tastegraph.errors import UserError
from tastegraph.ingest.ids import get_loose_key, normalize_id_column
from tastegraph.ingest.schema import USER_COLUMNS


@dataclass(frozen=True)
class MatchCount:
    """How many distinct entries a deny list has, and how many of them name something in the inputs."""

    listed: int
    matched: int


def split_into_fields(text: Column) -> Column:
    """Return every part of a row's text that may be a field, whatever the format and the separator."""
    return F.concat(F.split(text, r'\s*[",;|\t]+\s*'), F.split(text, r'[",;|:{}\s]+'))


def select_erased_ids(erased: DataFrame) -> DataFrame:
    """Return the distinct ids, as text in the column `erased_id`."""
    return erased.select(F.col("user").cast("string").alias("erased_id")).distinct()


def count_erased_users(tables: Mapping[str, DataFrame], erased_ids: DataFrame, label: str) -> MatchCount:
    """Raises a `UserError` if an erased id matches nobody, but would under another spelling."""
    id_columns = [
        rows.select(F.col(column).cast("string").alias("user"))
        for rows in tables.values()
        for column in USER_COLUMNS
        if column in rows.columns
    ]
    # Without the checkpoint, Spark would move the costly key below `distinct`, and compute it for every row.
    users = reduce(DataFrame.union, id_columns).distinct().localCheckpoint()
    users = users.withColumn("key", get_loose_key(F.col("user")))
    candidates = erased_ids.withColumn("key", get_loose_key(F.col("erased_id"))).join(users, "key", "left")
    # Where both spellings are listed, the user is erased.
    spellings = candidates.groupBy("key").agg(
        F.collect_set("erased_id").alias("listed"), F.collect_set("user").alias("present")
    )
    unmatched_ids = F.array_except("listed", "present")
    remaining_users = F.array_except("present", "listed")
    is_near_miss = (F.size(unmatched_ids) > 0) & (F.size(remaining_users) > 0)
    listed_count, matched_count, near_miss = spellings.agg(
        F.sum(F.size("listed")),
        F.sum(F.size(F.array_intersect("listed", "present"))),
        F.min(F.when(is_near_miss, F.struct(F.array_min(unmatched_ids), F.array_min(remaining_users)))),
    ).head(1)[0]
    if near_miss:
        raise make_near_miss_error(label, "user", *near_miss)
    return MatchCount(listed_count or 0, matched_count or 0)


def make_near_miss_error(label: str, noun: str, listed_spelling: str, present_spelling: str) -> UserError:
    return UserError(
        f"{label} lists {listed_spelling!r}, which matches no {noun}, but the inputs have {present_spelling!r}. "
        f"If that is the same {noun}, spell it so in the list. If not, remove the row."
    )


def remove_erased_users(rows: DataFrame, erased_ids: DataFrame) -> DataFrame:
    for column in (column for column in USER_COLUMNS if column in rows.columns):
        rows = rows.join(erased_ids, F.col(column).cast("string") == F.col("erased_id"), "left_anti")
    return rows


def remove_rejected_rows(rejected: DataFrame, erased_ids: DataFrame) -> DataFrame:
    """Drop the rejected rows whose `users` may name an erased user, in any spelling."""
    names = rejected.select("text", F.explode("users").alias("user"))
    keys = names.select("text", get_loose_key(normalize_id_column(F.col("user"))).alias("key"))
    erased_keys = erased_ids.select(get_loose_key(F.col("erased_id")).alias("key"))
    return rejected.join(keys.join(erased_keys, "key", "left_semi").select("text"), "text", "left_anti")
