"""Cuts the logs to the history that a run covers: before `--until`, and within any look-back."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.days import day_of
from tastegraph.errors import UserError
from tastegraph.ingest import cleaning
from tastegraph.settings import Plays


@dataclass(frozen=True)
class History:
    listens: DataFrame | None
    """(user, item, plays), with any `time` and `event`. None where there are only ratings."""
    ratings: DataFrame | None
    heard_earlier: DataFrame | None
    """The distinct (user, item) pairs from before the look-back, if they are kept."""


def select_before(rows: DataFrame, until: datetime | None) -> DataFrame:
    return rows.where(F.col("time") < F.lit(until)) if until and "time" in rows.columns else rows


def select_history(tables: Mapping[str, DataFrame], config: Plays, until: datetime | None) -> History:
    """The look-back applies to the plays, or to the ratings where they stand in for plays."""
    has_plays = "plays" in tables
    log = cleaning.select_listens(tables["plays"], config.min_ms) if has_plays else tables["ratings"]
    heard_earlier = None
    if config.look_back_days:
        if "time" not in log.columns:
            name = "plays" if has_plays else "ratings"
            raise UserError(f"plays.look_back_days is set, but the log has no times. Name them with input.{name}.time.")
        end = F.lit(until)
        if until is None:
            end_seconds = log.agg(F.max(day_of(F.col("time")) + 1) * 86_400).head(1)[0][0]
            end = F.timestamp_seconds(F.lit(end_seconds).cast("bigint"))
        is_recent = F.coalesce(F.col("time") >= end - F.lit(timedelta(config.look_back_days)), F.lit(False))
        if config.ever_heard:
            heard_earlier = log.where(~is_recent).select("user", "item").distinct().sortWithinPartitions("user")
        log = log.where(is_recent)
    return History(log, tables.get("ratings"), heard_earlier) if has_plays else History(None, log, heard_earlier)


def convert_ratings_to_listens(ratings: DataFrame, love_from: float) -> DataFrame:
    """Return (user, item, plays, time), with one play for a loved rating and none for any other."""
    return ratings.select("user", "item", (F.col("rating") >= love_from).cast("bigint").alias("plays"), "time")


def describe_empty_history(label: str, love_from: float | None) -> str:
    """`love_from` is given where ratings stand in for plays."""
    reason = "a skip, a count of 0" if love_from is None else f"a rating under ratings.love_from ({love_from:g})"
    return f"{label} holds no listens: each row is {reason}, an erased user's, or outside the history."
