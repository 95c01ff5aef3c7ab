"""From valid rows to the tables that jobs read, with one row for each key."""

from collections.abc import Mapping

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.concurrency import in_waves
from tastegraph.ingest.schema import INPUTS

ROWS_PER_TASK = 600_000
MIN_ROWS_PER_TASK = 30_000
MIN_SKIPS_TO_EXCLUDE = 2
METADATA_TYPES = {"age": "int", "private": "boolean", "release_date": "timestamp"}


def add_missing_columns(rows: DataFrame, **dtypes: str) -> DataFrame:
    """Add the named columns, as nulls, where they are absent."""
    columns = {name: F.lit(None).cast(dtype) for name, dtype in dtypes.items() if name not in rows.columns}
    return rows.withColumns(columns) if columns else rows


def select_listens(log: DataFrame, min_ms: int) -> DataFrame:
    """Return the rows that are listens as (user, item, plays), with `time` and `event` if the log has them."""
    optional_columns = [column for column in ("time", "event") if column in log.columns]
    log = add_missing_columns(log, ms_played="double")
    plays = F.col("plays") if "plays" in log.columns else F.lit(1).cast("bigint")
    is_listen = (F.col("ms_played").isNull() | (F.col("ms_played") >= min_ms)) & (plays > 0)
    return log.where(is_listen).select("user", "item", plays.alias("plays"), *optional_columns)


def select_skipped_pairs(log: DataFrame, listened_pairs: DataFrame, min_ms: int) -> DataFrame:
    """Return (user, item, skips) for the pairs with several skips that are not among `listened_pairs`."""
    skips = add_missing_columns(log.where(F.col("ms_played") < min_ms), plays="bigint", event="bigint")
    plays = F.coalesce("plays", F.lit(1))
    events = skips.groupBy("user", "item", "event").agg(
        F.when(F.col("event").isNull(), F.sum(plays)).otherwise(F.max(plays)).alias("skips")
    )
    pairs = events.groupBy("user", "item").agg(F.sum("skips").alias("skips"))
    return pairs.where(F.col("skips") >= MIN_SKIPS_TO_EXCLUDE).join(listened_pairs, ["user", "item"], "left_anti")


def repartition_by_user(rows: DataFrame, estimated_row_count: int) -> DataFrame:
    """Shuffle once for every group-by that includes the user, in whole waves over the cores."""
    task_count = in_waves(estimated_row_count / ROWS_PER_TASK, rows.sparkSession)
    return rows.repartition(max(1, min(task_count, estimated_row_count // MIN_ROWS_PER_TASK)), "user")


def select_latest_ratings(ratings: DataFrame) -> DataFrame:
    """Return one rating for each user and item: the mean of those with the latest time."""
    has_time = "time" in ratings.columns
    # The mean is rounded, so that the order of adding does not show.
    mean = F.when(F.count("*") == 1, F.first("rating")).otherwise(F.round(F.avg("rating"), 9)).alias("rating")
    means = add_missing_columns(ratings, time="timestamp").groupBy("user", "item", "time").agg(mean)
    if has_time:
        latest = F.max_by("rating", F.coalesce(F.unix_micros("time"), F.lit(-(2**62)))).alias("rating")
        means = means.groupBy("user", "item").agg(latest, F.max("time").alias("time"))
    return means.select("user", "item", "rating", "time")


def deduplicate_metadata(rows: DataFrame, input_name: str) -> DataFrame:
    """Return `items` or `users` with every column, and one row for each id.

    Each column takes its least value, except that a user is private if any row says so.
    """
    schema = INPUTS[input_name]
    rows = add_missing_columns(rows, **{column: METADATA_TYPES.get(column, "string") for column in schema.optional})
    values = ((F.max if column == "private" else F.min)(column).alias(column) for column in schema.optional)
    return rows.groupBy(*schema.required).agg(*values)


def deduplicate_tags(tags: DataFrame, id_types: Mapping[str, str]) -> DataFrame:
    tags = add_missing_columns(tags, item=id_types["item"], artist="string", user=id_types["user"], weight="double")
    return tags.groupBy("item", "artist", "tag", "user").agg(F.max("weight").alias("weight"))


def deduplicate_pairs(pairs: DataFrame) -> DataFrame:
    return add_missing_columns(pairs, time="timestamp").groupBy("user", "item").agg(F.max("time").alias("time"))


def make_friendships_mutual(friends: DataFrame) -> DataFrame:
    reverse = F.struct(F.col("friend").alias("user"), F.col("user").alias("friend"))
    directions = F.array(F.struct("user", "friend"), reverse)
    return friends.where(F.col("user") != F.col("friend")).select(F.inline(directions)).distinct()


def deduplicate_following(following: DataFrame) -> DataFrame:
    return following.where(F.col("user") != F.col("followee")).select("user", "followee").distinct()
