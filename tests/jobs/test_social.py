from datetime import UTC, datetime

import numpy as np
import pytest

import tastegraph
from fixtures import as_pairs, random_plays, tuples
from tastegraph.jobs.social import feed, follows
from tastegraph.settings import load


def test_follows_leave_out_friends_and_are_the_same_at_any_block_size(spark):
    plays = as_pairs(spark, random_plays(6, 60, 40, 0.3))
    nearest = [(user, other) for user, other, rank, *_ in tuples(follows(plays)) if rank == 1]
    friends = spark.createDataFrame([*nearest, (0, 999), (999, 0)], "user long, friend long")
    whole, small = (tuples(follows(plays, friends, load(None, {"memory.block_mb": size}))) for size in (16, 0.002))
    assert whole == small and len(whole) > 500 and not {row[:2] for row in whole} & set(nearest)


def test_the_feed_is_filtered_and_ordered_by_genre_and_newest_first(spark):
    old, new = datetime(2020, 1, 1, tzinfo=UTC), datetime(2020, 1, 2, 13, 14, 15, tzinfo=UTC)
    played = [("me", "my rock", 60, old), ("me", "my jazz", 30, old), ("me", "my pop", 10, old), ("b", "jazz", 1, new)]
    played += [("a", item, 1, old) for item in ("my rock", "rock", "jazz", "banned rock")] + [("a", "pop", 99, old)]
    plays = spark.createDataFrame(played, "user string, item string, plays long, last_time timestamp")
    friends = spark.createDataFrame(
        [("me", "a"), ("me", "b"), ("me", "who"), ("new", "a")], "user string, friend string"
    )
    genres = spark.createDataFrame(
        list({(row[1], row[1].split()[-1], 1.0) for row in played}), "item string, genre string, share double"
    )
    more = {"item_genres": genres, "blocked": spark.createDataFrame([("banned rock",)], "item string")}
    timed, timeless = (
        tuples(feed(rows, friends, **more), "user", "rank", "item", "friends", "time")
        for rows in (plays, plays.drop("last_time"))
    )
    assert timed[:2] == [("me", 1, "jazz", 2, datetime(2020, 1, 2, tzinfo=UTC)), ("me", 2, "rock", 1, old)]
    assert timeless[:2] == [("me", 1, "rock", 1, None), ("me", 2, "jazz", 2, None)]
    assert [row[2] for row in timed[2:]] == ["jazz", "my rock", "pop", "rock"]


def test_last_fms_feed_follows_from_the_published_tables(lastfm):
    tables = tastegraph.open(lastfm)
    plays, friends, shares, profiles, found = (
        tables.table(name).to_pandas() for name in ("plays", "friends", "item_genres", "profiles", "feed")
    )
    for user in friends.user.unique()[:15]:
        theirs = plays[
            plays.user.isin(friends.friend[friends.user == user]) & ~plays.item.isin(plays.item[plays.user == user])
        ]
        fits = shares[shares.item.isin(theirs.item)].merge(profiles[profiles.user == user], on="genre")
        fits = fits.assign(affinity=fits.share * fits.posterior).groupby("item")[["affinity", "is_listener"]].sum()
        own = found[found.user == user].sort_values("rank")
        assert own.affinity.tolist() == pytest.approx(
            fits.affinity[fits.is_listener > 0].nlargest(25).tolist(), abs=2e-6
        )
        assert own.friends.tolist() == theirs.item.value_counts()[own.item].tolist()


def test_last_fm_gets_follows_and_feeds(lastfm):
    tables = tastegraph.open(lastfm)
    assert np.isclose(tables.manifest.tables["follows"].rows, 18_920, rtol=0.02)
    assert not len(
        tables.table("follows")
        .drop_columns("shared")
        .join(tables.table("friends"), ["user", "other"], ["user", "friend"], "inner")
    )
    assert not len(tables.table("feed").join(tables.table("plays"), ["user", "item"], join_type="inner"))
    assert len(tables.feed(2)["feed"]) == 25 and tables.follows(2)["follows"][0]["shared"]
