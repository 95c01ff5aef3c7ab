from collections import Counter, defaultdict
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

import tastegraph
from fixtures import as_pairs, tuples
from tastegraph.blending.training import Tuned
from tastegraph.blocks.matrix import Matrix
from tastegraph.jobs.recommend import lists_from, recommendations
from tastegraph.log import Log
from tastegraph.models.blend import Blend
from tastegraph.settings import Memory, load

USERS, ITEMS, BLOCKED = 90, 60, 4
ONE_PLAY, NEARLY_ALL, LONER = 0, 1, 2


def checkerboard():
    """Users play some items of their own third, except for three awkward ones."""
    rng = np.random.default_rng(0)
    plays = (np.arange(USERS)[:, None] % 3 == np.arange(ITEMS) % 3) * (rng.random((USERS, ITEMS)) < 0.5) * 3
    plays[:3] = plays[:, -1] = 0
    plays[ONE_PLAY, 0] = plays[NEARLY_ALL, 2:-1] = plays[LONER, -1] = 1
    return plays


@pytest.fixture(scope="module")
def matrix(spark):
    return Matrix.of(as_pairs(spark, checkerboard()), Memory(block_mb=0.005))


@pytest.fixture(scope="module", params=["blend", "als", "svd", "neighbours", "popular"])
def result(request, spark, matrix):
    settings = {
        "recommend": {"model": request.param, "top": 4, "per_artist": 2},
        "als": {"rank": 3, "regularization": 1},
    }
    items = spark.createDataFrame([(item, f"artist {item % 12}") for item in range(ITEMS)], "item long, artist string")
    blocked = spark.createDataFrame([(str(BLOCKED),), ("unknown",)], "item string")
    rows, long_tail, fallback = recommendations(matrix, load(None, {**settings, "svd.rank": 3}), items, blocked)
    lists = defaultdict(list)
    for row in rows.sort("rank").collect():
        lists[row.user].append(row)
    return request.param, lists, tuples(fallback, "rank", "item"), long_tail.collect()


def test_every_user_gets_a_full_ordered_list_of_unheard_items(result):
    lists = result[1]
    plays = checkerboard()
    assert {row.item for row in lists[NEARLY_ALL]} == {0, 1, ITEMS - 1}
    for user in range(USERS):
        items, scores = [row.item for row in lists[user]], [row.score for row in lists[user]]
        assert [row.rank for row in lists[user]] == [1, 2, 3, 4][: 3 if user == NEARLY_ALL else 4]
        assert len(set(items)) == len(items) and BLOCKED not in items and not plays[user, items].any()
        assert np.isfinite(scores).all() and scores == sorted(scores, reverse=True)
        assert max(Counter(item % 12 for item in items).values()) <= 2
        assert all(plays[user, row.because].all() for row in lists[user])


def test_planted_tastes_come_back_with_reasons(result):
    model, lists, *_ = result
    rows = [row for user in range(3, USERS) for row in lists[user]]
    if model == "popular":
        shares = (checkerboard() > 0).mean(0)
        assert all(row.score == pytest.approx(shares[row.item]) and not row.because for row in rows)
    else:
        assert np.mean([row.item % 3 == row.user % 3 for row in rows]) > 0.97
        assert np.mean([len(row.because) == 3 for row in rows]) > 0.97


def test_strangers_get_the_most_popular_allowed_items(result):
    listeners = (checkerboard() > 0).sum(0)
    best = [item for item in np.argsort(-listeners, kind="stable") if item != BLOCKED]
    assert result[2][:2] == [(1, best[0]), (2, best[1])] and len(result[2]) == 4


def test_the_long_tail_leaves_out_the_items_with_half_of_the_listeners(result):
    listeners = (checkerboard() > 0).sum(0)
    by_popularity = np.argsort(-listeners, kind="stable")
    head = set(by_popularity[: np.searchsorted(np.cumsum(listeners[by_popularity]), listeners.sum() / 2) + 1])
    listed = {row.item for row in result[3]}
    assert listed and not listed & {*head, BLOCKED} and not any(checkerboard()[row.user, row.item] for row in result[3])
    assert Counter(row.user for row in result[3])[ONE_PLAY] == 4


def test_a_new_release_reaches_those_who_play_its_tags(spark):
    items = spark.createDataFrame([(item,) for item in range(ITEMS + 3)], "item long")
    labels = [(item, f"taste {item % 3}") for item in (*range(ITEMS + 2), 999)]
    tags, blocked = (
        spark.createDataFrame(labels, "item long, tag string"),
        spark.createDataFrame([(ITEMS + 1,)], "item long"),
    )
    settings = load(None, {"recommend.top": 10, "als.rank": 3, "als.regularization": 1, "tune.trials": 0})
    rows = (
        recommendations(as_pairs(spark, checkerboard()), settings, items, blocked, tags)[0]
        .where(f"item >= {ITEMS}")
        .collect()
    )
    assert {(row.item, row.rank) for row in rows if row.user != NEARLY_ALL} == {(ITEMS, 10)} and all(
        row.because for row in rows
    )
    assert {row.user for row in rows} - {NEARLY_ALL} == set(range(0, USERS, 3))


def test_the_blends_two_lists_are_the_same_from_one_pass_as_from_two(spark):
    items = spark.createDataFrame([(item,) for item in range(ITEMS + 9)], "item long")
    labels = [(item, f"{kind} {item % kinds}") for item in range(ITEMS + 7) for kind, kinds in (("a", 3), ("b", 5))]
    log = Log(as_pairs(spark, checkerboard()), items=items, tags=spark.createDataFrame(labels, "item long, tag string"))
    settings = load(None, {"recommend.top": 10, "recommend.new_releases": 2, "als.rank": 6, "als.regularization": 1})
    matrix = Matrix(log.cells(settings).localCheckpoint(), settings.memory)
    assert matrix.items.size == ITEMS + 7  # with no play and no tag, an item costs nothing
    model = Blend.fit(matrix, log, settings, Tuned({}, "user_neighbours"))
    together, apart = (lists_from(model, settings.changed({"recommend.long_tail": one})) for one in (True, False))
    assert tuples(together.recommendations) == tuples(apart.recommendations)
    assert tuples(together.long_tail) == tuples(apart.long_tail)
    matrix.release()


def test_old_plays_can_weigh_less(spark):
    days = [(1, date(2024, 1, 1), 8), (2, date(2024, 1, 21), 3), (2, date(2024, 1, 11), 2), (3, date(1990, 1, 1), 1)]
    daily = spark.createDataFrame(days, "item long, day date, plays long").withColumn("user", F.lit("a"))
    plays = spark.createDataFrame([("a", 1, 8), ("a", 2, 6), ("a", 3, 1)], "user string, item long, plays long")
    assert tuples(Log(plays, daily).heard(half_life=10), "item", "plays") == [(1, 2.0), (2, 5.0), (3, 1e-6)]


@pytest.mark.slow
def test_a_bot_and_an_item_that_everybody_plays(spark, tmp_path):
    user, item = np.nonzero(checkerboard())
    user, item = np.r_[user, np.arange(USERS), [USERS] * 200_000], np.r_[item, [ITEMS] * USERS, 30 + np.arange(200_000)]
    pq.write_table(pa.table({"user": user, "item": item}), tmp_path / "plays.parquet")
    settings = {"als.rank": 3, "als.regularization": 1, "tune.trials": 0, "recommend.long_tail": False}
    tastegraph.run(tmp_path, tmp_path, settings=settings, only="recommend", spark=spark)
    answers = tastegraph.open(tmp_path)
    listed = tuples(answers.table("recommendations"), "user", "item")
    assert tuples(answers.table("capped_users")) == [(USERS, 200_000)] and len(listed) == 25 * (USERS + 1)
    assert not set(listed) & set(zip(user.tolist(), item.tolist(), strict=True))
