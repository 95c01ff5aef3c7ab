"""Nothing computed from hidden rows reaches a model: models see `known`, and that is the same whatever is hidden."""

from collections import Counter
from datetime import UTC, date, datetime

import pytest

from fixtures import tuples
from tastegraph import UserError
from tastegraph.blocks import totals
from tastegraph.evaluation.splits import Split
from tastegraph.log import Log
from tastegraph.settings import Memory, load


def log_of(spark, plays, ratings=(), tags=(), timed=True):
    def table(rows, schema):
        dated = [(*row[:-1], datetime(2024, 1, row[-1], tzinfo=UTC)) for row in rows]
        return spark.createDataFrame(dated, f"user string, item int, {schema}, time timestamp").coalesce(1)

    played = totals.totals(table(plays, "plays long"), Memory())
    return Log(
        totals.total_plays(played),
        totals.daily_plays(played) if timed else None,
        table(ratings, "rating double"),
        spark.createDataFrame([(item, f"artist {item}") for item in range(20)], "item int, artist string"),
        spark.createDataFrame(list(tags), "user string, item int, artist string, tag string"),
    )


def seen(split):
    known = split.known
    return [tuples(rows) for rows in (known.heard(half_life=3), known.ratings, known.tags)]


EARLY = [(user, item, 2, 1 + item) for user in "ab" for item in range(4)]
OTHERS_TAGS = [("b", 7, None, "rock"), ("a", 1, None, "pop"), (None, 7, None, "jazz")]


def test_nothing_after_the_cut_is_seen(spark):
    late = [("a", 7, 1, 9), ("new", 1, 1, 9)]
    plain = Split.of(log_of(spark, EARLY + late, [("a", 1, 5.0, 2)], OTHERS_TAGS), load(), 3)
    ratings = [("a", 1, 5.0, 2), ("b", 3, 1.0, 9), ("a", 7, 5.0, 1)]
    tags = [*OTHERS_TAGS, ("a", 7, None, "mine"), ("a", None, "artist 7", "mine")]
    other = Split.of(log_of(spark, [*EARLY, *late, ("a", 0, 500, 9), ("a", 7, 9, 10)], ratings, tags), load(), 3)
    assert seen(plain) == seen(other) and len(seen(plain)[0]) == 8 and len(seen(plain)[2]) == 3
    assert tuples(plain.hidden, "user", "item") == [("a", 7), ("new", 1)] and str(date(2024, 1, 9)) in plain.how


def test_a_random_split_hides_a_share_of_each_user_whatever_their_counts_ratings_and_tags(spark):
    plays = [(user, item, 1, 1) for user, size in (("a", 10), ("b", 5), ("c", 1)) for item in range(size)]
    plain = Split.of(log_of(spark, plays, timed=False), load(), 3)
    hidden = tuples(plain.hidden, "user", "item")
    more = (
        [(*pair, 99, 5) for pair in hidden],
        [(*pair, 1.0, 5) for pair in hidden],
        [(*pair, None, "x") for pair in hidden],
    )
    assert Counter(user for user, _ in hidden) == {"a": 2, "b": 1}
    assert seen(Split.of(log_of(spark, plays + more[0], *more[1:], timed=False), load(), 3)) == seen(plain)
    assert (
        tuples(Split.of(log_of(spark, plays, timed=False), load(None, {"seed": 1}), 3).hidden, "user", "item") != hidden
    )


def test_a_test_files_rows_are_taken_out_of_the_log(spark):
    test = spark.createDataFrame([("a", 7)], "user string, item int")
    leaky = log_of(spark, [*EARLY, ("a", 7, 3, 2)], [("a", 7, 5.0, 2)], [*OTHERS_TAGS, ("a", 7, None, "mine")])
    assert seen(Split.of(leaky, load(), 2, test)) == seen(
        Split.of(log_of(spark, EARLY, [], OTHERS_TAGS), load(), 2, test)
    )


def test_a_log_of_one_day_is_split_at_random_unless_time_is_asked_for(spark):
    log = log_of(spark, [("a", item, 1, 1) for item in range(5)])
    assert not Split.of(log, load(), 1).by_time
    with pytest.raises(UserError, match="two days"):
        Split.of(log, load(None, {"evaluate.split": "time"}), 1)


def test_a_large_log_is_scored_on_a_sample_of_users(spark):
    log = Log(spark.range(10_000).selectExpr("id div 5 as user", "id % 5 as item", "1 as plays"))
    assert 70 < Split.of(log, load(None, {"evaluate.users": 100}), 2000).hidden.count() < 130
