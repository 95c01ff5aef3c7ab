"""Blocked and unreleased items, minors and private users, in every table and query of one run."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tastegraph
from fixtures import random_plays, tuples
from tastegraph.jobs.associations import associations
from tastegraph.settings import load

USER_COUNT, ITEM_COUNT = 120, 30
BLOCKED, LEAKED, ANNOUNCED, RELEASED = 0, 1, 30, 31
"""The first two are the most played items. The others have tags and no plays."""
HIDDEN_ITEMS = {BLOCKED, LEAKED, ANNOUNCED}
MINORS = set(range(0, USER_COUNT, 3))
PRIVATE_USER, FOLLOWER, FOLLOWEE = 1, 2, 4


def make_inputs():
    user, item = np.nonzero(random_plays(3, USER_COUNT, ITEM_COUNT, 0.4))
    users, items = np.arange(USER_COUNT), np.arange(RELEASED + 1)
    tagged_items = [*np.unique(item), ANNOUNCED, RELEASED]
    release_dates = {LEAKED: "2024-07-01", ANNOUNCED: "2024-06-02", RELEASED: "2024-06-01"}
    ages = [15 if index in MINORS else None if index % 10 == 7 else 30 for index in users]
    return {
        "plays": {"user": user, "item": item, "time": 1_716_000_000 + 777 * np.arange(len(user))},
        "items": {
            "item": items,
            "name": [f"Name {index}" for index in items],
            "release_date": list(map(release_dates.get, items)),
        },
        "tags": {"item": tagged_items, "tag": ["rock"] * len(tagged_items)},
        "users": {"user": users, "age": ages, "private": users == PRIVATE_USER},
        "friends": {"user": [PRIVATE_USER], "friend": [5]},
        "following": {"user": [FOLLOWER, FOLLOWER], "followee": [FOLLOWEE, PRIVATE_USER]},
        "ads": {
            "user": users,
            "campaign": ["a"] * USER_COUNT,
            "impressions": [10] * USER_COUNT,
            "clicks": [int(index in MINORS) for index in users],
        },
        "blocked": {"name": [f"Name {BLOCKED}"]},
    }


@pytest.fixture(scope="module")
def output(spark, tmp_path_factory):
    directory = tmp_path_factory.mktemp("eligibility")
    for name, columns in make_inputs().items():
        pq.write_table(pa.table(columns), directory / f"{name}.parquet")
    settings = {"als.rank": 4, "tune.trials": 0, "recommend.top": 5, "audiences.min_people": 5, "audiences.round_to": 1}
    only = "associations,recommend,social,audiences,squares,report"
    tastegraph.run(directory, directory, settings=settings, only=only, until="2024-06-01", spark=spark)
    return tastegraph.open(directory)


@pytest.mark.parametrize(
    "path",
    [
        *("associations.other", "top_pairs.item", "top_pairs.other", "artist_fans.other", "squares.item"),
        *("recommendations.item", "recommendations.because", "long_tail.item", "long_tail.because", "fallback.item"),
        *("follows.shared", "feed.item"),
    ],
)
def test_no_table_offers_a_blocked_or_unreleased_item(output, path):
    table, column = path.split(".")
    items = set(output.table(table)[column].to_pandas().explode().dropna())
    assert items and not items & HIDDEN_ITEMS


def test_an_item_that_is_out_is_still_a_new_release(output):
    assert RELEASED in output.table("recommendations")["item"].to_pylist()


def test_no_query_offers_one_either(output):
    search = output.search("Name", 100)["items"] + output.search("rock")["genres"][0]["typical"]
    related = [row for by in ("llr", "coplays") for row in output.related("Name 2", by=by, top=100)["related"]]
    picks = output.playlist([BLOCKED, 2])["playlist"]
    for rows in (search, related, picks, [reason for pick in picks for reason in pick["because"]]):
        assert rows and not {row["item"] for row in rows} & HIDDEN_ITEMS


def test_the_other_items_counts_do_not_change(spark, output):
    plays = spark.createDataFrame(output.table("plays").select(["user", "item", "plays"]))
    columns = ("item", "other", "coplays", "joint", "lift", "llr")
    neighbours, top_pairs = associations(plays, load(None, {"associations.top_pairs": 1000}))
    expected = [row for row in tuples(neighbours, *columns) if row[1] not in HIDDEN_ITEMS]
    assert tuples(output.table("associations"), *columns) == expected
    allowed_pairs = [row[:2] for row in top_pairs.sort("rank").collect() if not {*row[:2]} & HIDDEN_ITEMS]
    assert [row[1:] for row in sorted(tuples(output.table("top_pairs"), "rank", "item", "other"))] == allowed_pairs[
        :100
    ]


def test_minors_are_in_no_advertiser_table(output):
    listeners = set(output.table("plays")["user"].to_pylist())
    assert sum(output.table("segments")["people"].to_pylist()) == len(listeners - MINORS)
    responses = output.table("ad_response").to_pandas()
    assert responses.impressions.sum() == 10 * len(listeners - MINORS) and not responses.clicks.any()


def test_follows_pair_minors_only_with_minors_and_suggest_no_private_user(output):
    pairs = tuples(output.table("follows"), "user", "other")
    assert {(user in MINORS, other in MINORS) for user, other in pairs} == {(True, True), (False, False)}
    assert PRIVATE_USER in {user for user, _ in pairs} - {other for _, other in pairs}
    assert (FOLLOWER, FOLLOWEE) not in pairs


def test_a_feed_is_one_way_without_private_users_and_dated_by_day(output):
    plays, feed = (output.table(name).to_pandas() for name in ("plays", "feed"))
    assert set(feed.user) == {FOLLOWER, PRIVATE_USER}
    expected = set(plays.item[plays.user == FOLLOWEE]) - set(plays.item[plays.user == FOLLOWER]) - HIDDEN_ITEMS
    assert set(feed.item[feed.user == FOLLOWER]) == expected
    assert (feed.time == feed.time.dt.floor("D")).all()
