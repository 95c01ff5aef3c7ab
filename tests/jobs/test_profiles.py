import pytest
from chispa import assert_df_equality

from fixtures import tuples
from tastegraph.jobs.profiles import genre_priors, genre_profiles, item_genres
from tastegraph.jobs.stats import item_stats, user_stats
from tastegraph.settings import load

GENRES = ("Hip-Hop", "Electronica", "Rock")
COUNTS = {1: (15, 2, 1), 2: (21, 15, 7), 3: (35, 0, 100), 4: (0, 10, 0)}


@pytest.fixture(scope="module")
def plays(spark):
    rows = [(user, item, count) for user, counts in COUNTS.items() for item, count in enumerate(counts) if count]
    return spark.createDataFrame(rows, "user long, item long, plays long")


def test_the_worked_example(spark, plays):
    genres = spark.createDataFrame(list(enumerate(GENRES)), "item long, genre string")
    priors = dict(tuples(genre_priors(plays, genres), "genre", "prior"))
    assert priors == pytest.approx({"Hip-Hop": 71 / 206, "Electronica": 27 / 206, "Rock": 108 / 206})
    rows = {(row.user, row.genre): row for row in genre_profiles(plays, genres).collect()}
    first = rows[1, "Hip-Hop"]
    assert (first.plays, first.likelihood, first.joint, first.posterior) == pytest.approx(
        (15, 15 / 71, 15 / 206, 15 / 18)
    )
    tops = {user: genre for (user, genre), row in rows.items() if row.rank == 1}
    assert tops == {1: "Hip-Hop", 2: "Hip-Hop", 3: "Rock", 4: "Electronica"}
    listeners = {key for key, row in rows.items() if row.is_listener}
    assert listeners == {(1, "Hip-Hop"), (2, "Hip-Hop"), (2, "Electronica"), (3, "Rock"), (4, "Electronica")}
    assert len(rows) == 9


def test_an_item_shares_its_plays_and_ties_go_by_name(spark, plays):
    genres = spark.createDataFrame([(1, "c"), (1, "b"), (1, "a"), (0, "a")], "item long, genre string")
    rows = genre_profiles(plays, genres).where("user = 4").sort("rank").collect()
    assert [(row.genre, row.posterior) for row in rows] == [(genre, pytest.approx(1 / 3)) for genre in "abc"]


def test_a_crowds_tags_lose_remarks_rarities_and_artists_names(spark):
    tags = [(user, 1, tag) for user in range(4) for tag in ("Hip-Hop", "hip hop", "seen live", "Beyonce")]
    tags += [(0, 1, "pop"), (1, 1, "pop"), (0, 2, "Hip-Hop"), (0, 2, "zzz"), (0, 2, "Beyonce"), (0, 2, "vaporwave")]
    items = spark.createDataFrame([(1, "Beyoncé")], "item long, name string")
    settings = load(None, {"profiles": {"min_taggers": 2, "genres": ["vaporwave"]}})
    found = item_genres(spark.createDataFrame(tags, "user long, item long, tag string"), items, settings)
    assert tuples(found) == [(1, "Hip-Hop", 4 / 6), (1, "pop", 2 / 6), (2, "Hip-Hop", 0.5), (2, "vaporwave", 0.5)]


def test_stats_count_both_ways(spark, plays):
    names = spark.createDataFrame([(0, "First"), (9, "Unplayed")], "item long, name string")
    items = [(0, "First", 3, 71), (1, "1", 3, 27), (2, "2", 3, 108)]
    expected = spark.createDataFrame(items, "item long, name string, listeners long, plays long")
    assert_df_equality(item_stats(plays, names), expected, ignore_nullable=True, ignore_row_order=True)
    assert tuples(user_stats(plays)) == [(1, 3, 18), (2, 3, 43), (3, 2, 135), (4, 1, 10)]
