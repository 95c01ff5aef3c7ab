"""Hiding part of a log: a given test file, everything after a day, or a share of each user's items at random."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from tastegraph.blocks.hashing import in_sample, last_key
from tastegraph.days import day_of
from tastegraph.errors import UserError
from tastegraph.ingest.cleaning import add_missing_columns
from tastegraph.log import Log
from tastegraph.settings import Evaluate, Settings

PAIR, BROADCAST_ROWS = ["user", "item"], 2_000_000


@dataclass(frozen=True)
class Split:
    """Models see `known` alone. The users whose hash is at most `last` are scored on their rows in `hidden`.

    `hidden` is (user, item, plays, rating, time). An item counts as found if it has plays.
    """

    known: Log
    hidden: DataFrame
    last: int
    how: str
    by_time: bool

    @classmethod
    def of(
        cls, log: Log, settings: Settings, users: int, test: DataFrame | None = None, love_from: float | None = None
    ) -> Split:
        """`users` is the log's number of listeners. In `test`, a rating under `love_from` is no play."""
        wanted = settings.evaluate
        last, cut = last_key(wanted.users / users), cut_day(log, wanted)
        sampled = in_sample(F.col("user"), last)
        if test is not None:
            hidden, how = _test_rows(test, love_from), "the test file"
            return cls(_without(log, hidden), hidden.where(sampled), last, how, cut is not None)
        if cut is not None:
            hidden = _rows(log, day_of(F.col("time")) >= cut)
            how = f"everything from {date(1970, 1, 1) + timedelta(cut)} on"
            return cls(_before(log, cut, hidden), hidden.where(sampled), last, how, True)
        hidden = _at_random(_rows(log, sampled), wanted.share, settings.seed).localCheckpoint()
        few = F.broadcast(hidden) if hidden.count() <= BROADCAST_ROWS else hidden
        return cls(_without(log, few), hidden, last, f"{wanted.share:.0%} of each user's items, at random", False)


def cut_day(log: Log, wanted: Evaluate) -> int | None:
    """The day from which about `share` of the pairs were first played, if there is one."""
    if wanted.split != "random" and log.daily_plays is not None:
        days = sorted(log.plays.groupBy(day_of(F.col("first_time"))).count().dropna().collect())
        counts = np.array([count for _, count in days])
        later = 1 - np.cumsum(counts)[:-1] / max(counts.sum(), 1)
        if len(later):
            best = int(np.argmin(np.abs(later - wanted.share)))
            if wanted.split == "time" or wanted.share / 2 <= later[best] <= wanted.share * 2:
                return days[best + 1][0]
    if wanted.split == "time":
        raise UserError("evaluate.split is time, but the log does not have plays on two days. Set it to random.")
    return None


def _rows(log: Log, chosen: Column) -> DataFrame:
    """The chosen plays and ratings, a row for each pair."""
    plays = add_missing_columns(log.plays, first_time="timestamp").select(
        *PAIR, "plays", F.col("first_time").alias("time")
    )
    if log.ratings is None:
        return add_missing_columns(plays.where(chosen), rating="double")
    both = plays.where(chosen).unionByName(add_missing_columns(log.ratings, time="timestamp").where(chosen), True)
    return _merged(both)


def _merged(rows: DataFrame) -> DataFrame:
    plays = F.coalesce(F.sum("plays"), F.lit(0)).alias("plays")
    return rows.groupBy(*PAIR).agg(plays, F.avg("rating").alias("rating"), F.max("time").alias("time"))


def _test_rows(test: DataFrame, love_from: float | None) -> DataFrame:
    if "plays" not in test.columns:
        judged = "rating" in test.columns and love_from is not None
        test = test.withColumn("plays", (F.col("rating") >= F.lit(love_from)).cast("bigint") if judged else F.lit(1))
    return _merged(add_missing_columns(test, rating="double", time="timestamp"))


def _at_random(rows: DataFrame, share: float, seed: int) -> DataFrame:
    """By the ids and the seed alone. Each user keeps an item."""
    user, texts = Window.partitionBy("user"), [F.col(name).cast("string") for name in PAIR]
    size, place = F.count("*").over(user), F.row_number().over(user.orderBy(F.xxhash64(F.lit(seed), *texts), texts[1]))
    return rows.withColumn("hide", place <= F.least(F.round(size * share), size - 1)).where("hide").drop("hide")


def _without(log: Log, hidden: DataFrame) -> Log:
    def less(rows: DataFrame | None) -> DataFrame | None:
        return None if rows is None else rows.join(hidden.select(*PAIR), PAIR, "left_anti")

    plays = log.plays.join(hidden.select(*PAIR), PAIR, "left_anti")
    tables = {name: less(getattr(log, name)) for name in ("daily_plays", "ratings", "heard_earlier")}
    return replace(log, plays=plays, tags=_tags_without(log, hidden), **tables)  # type: ignore[arg-type]


def _before(log: Log, cut: int, hidden: DataFrame) -> Log:
    """A pair that was played on both sides of the cut keeps its earlier plays."""
    assert log.daily_plays is not None
    late = F.unix_date("day") >= cut
    taken = log.daily_plays.where(late).select(*PAIR, (-F.col("plays")).alias("plays"))
    both = log.plays.select(*PAIR, "plays", "first_time").unionByName(taken, allowMissingColumns=True)
    plays = both.groupBy(*PAIR).agg(F.sum("plays").alias("plays"), F.min("first_time").alias("first_time"))
    early = F.coalesce(day_of(F.col("first_time")) < cut, F.lit(True))
    return replace(_without(log, hidden), plays=plays.where(early), daily_plays=log.daily_plays.where(~late))


def _tags_without(log: Log, hidden: DataFrame) -> DataFrame | None:
    """Without a user's own tags on a hidden item, or on its artist."""
    if log.tags is None or "user" not in log.tags.columns:
        return log.tags
    tags = log.tags.join(hidden.select(*PAIR), PAIR, "left_anti") if "item" in log.tags.columns else log.tags
    if log.items is None or "artist" not in set(log.items.columns) & set(tags.columns):
        return tags
    artists = hidden.join(log.items.select("item", "artist").dropna(), "item", "inner").select("user", "artist")
    return tags.join(artists, ["user", "artist"], "left_anti")
