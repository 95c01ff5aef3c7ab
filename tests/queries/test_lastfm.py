"""Values that were worked out apart from tastegraph, on HetRec 2011's Last.fm data."""

import numpy as np
import pyarrow.compute as pc
import pytest
from pyspark.sql import functions as F

import tastegraph
from tastegraph.jobs.associations import associations
from tastegraph.settings import load

MOST_PLAYS = {
    "Britney Spears": 2_393_140,
    "Depeche Mode": 1_301_308,
    "Lady Gaga": 1_291_387,
    "Christina Aguilera": 1_058_405,
    "Paramore": 963_449,
    "Madonna": 921_198,
    "Rihanna": 905_423,
    "Shakira": 688_529,
    "The Beatles": 662_116,
    "Katy Perry": 532_545,
}
MOST_LISTENERS = {
    "Lady Gaga": 611,
    "Britney Spears": 522,
    "Rihanna": 484,
    "The Beatles": 480,
    "Katy Perry": 473,
    "Madonna": 429,
    "Avril Lavigne": 417,
    "Christina Aguilera": 407,
    "Muse": 400,
    "Paramore": 399,
}


@pytest.fixture(scope="module")
def answers(lastfm):
    return tastegraph.open(lastfm)


def test_totals_means_and_top_tens(answers):
    stats = answers.stats()
    assert [stats[name] for name in ("pairs", "users", "items", "plays")] == [92_834, 1_892, 17_632, 69_183_975]
    means = [stats[name] for name in ("items_per_user", "users_per_item", "plays_per_pair")]
    assert means == pytest.approx([49.066596, 5.265086, 745.24393], rel=1e-7)
    assert [(row["name"], row["plays"]) for row in stats["most_plays"]] == list(MOST_PLAYS.items())
    assert [(row["name"], row["listeners"]) for row in stats["most_listeners"]] == list(MOST_LISTENERS.items())
    best = stats["top_pair"]
    assert (best["item"]["name"], best["other"]["name"], best["coplays"]) == ("Lady Gaga", "Britney Spears", 436)
    assert answers.manifest.tables["rejected"].rows == 0
    assert pc.sum(answers.table("user_stats")["plays"]) == pc.sum(answers.table("item_stats")["plays"])


@pytest.mark.parametrize(
    ("item", "other", "expected"),
    [
        ("Lady Gaga", "Britney Spears", (436, 0.230444, 0.713584, 2.586401)),
        ("Nickelback", "Britney Spears", (46, 0.024313, 0.410714, 1.488643)),
        ("Britney Spears", "Ozzy Osbourne", (2, 0.001057, 0.003831, 0.109834)),
    ],
)
def test_pairs(answers, item, other, expected):
    found = answers.pair(item, other)
    assert [found[name] for name in ("coplays", "joint", "confidence", "lift")] == pytest.approx(expected, abs=1e-6)


def test_the_number_of_coplayed_pairs(spark, answers, lastfm):
    plays = spark.read.parquet(str(lastfm / answers.manifest.tables["plays"].path))
    found, _ = associations(plays, load(None, {"associations": {"by": "coplays", "top": 6000}}))
    assert tuple(found.agg(F.count("*"), F.max("rank") < 6000).first()) == (2_640_150, True)


def test_aretha_franklin_by_confidence(answers):
    answer = answers.related("Aretha Franklin", by="coplays", top=11)
    rows = answer["related"]
    assert answer["item"]["listeners"] == 22
    assert [row["coplays"] for row in rows] == [10, 9, 8, 8, 8, 8, 8, 8, 7, 6, 6]
    assert [rows[place]["name"] for place in (0, 1, 8)] == ["Madonna", "The Beatles", "Katy Perry"]
    tied = {"Kylie Minogue", "Lady Gaga", "Rihanna", "Christina Aguilera", "Beyoncé", "Amy Winehouse"}
    assert {row["name"] for row in rows[2:8]} == tied


def test_aretha_franklin_by_lift(answers):
    rows = answers.related("Aretha Franklin", by="lift", top=200)["related"]
    assert [row["coplays"] for row in rows if row["lift"] == 86] == [2] * 5 + [1] * 126
    twice = {"Mahalia Jackson", "The Isley Brothers", "Brenda Lee", "Diana Ross and The Supremes", "Lou Rawls"}
    assert {row["name"] for row in rows[:5]} == twice
    rows = answers.related("Aretha Franklin", by="lift", min_coplays=3, top=4)["related"]
    assert [row["name"] for row in rows] == ["Elmore James", "Emma Shapplin", "Lauryn Hill", "Ray Charles"]
    assert [row["lift"] for row in rows] == pytest.approx([43, 32.25, 32.25, 24.571429])


@pytest.mark.parametrize("name", ["Aretha Franklin", "Lady Gaga", "Lou Rawls"])
def test_the_stored_list_starts_the_scanned_one(answers, name):
    stored, scanned = (answers.related(name, top=top)["related"] for top in (100, 5000))
    assert stored == scanned[:100]


def test_a_misspelt_name_gets_suggestions(answers):
    with pytest.raises(tastegraph.UserError, match="Did you mean Ozzy Osbourne"):
        answers.related("Ozzy Ozborne")


def test_profiles_are_of_genres_and_sum_to_one(answers):
    genres = set(answers.table("genres")["genre"].to_pylist())
    assert {"rock", "hip-hop", "rnb"} <= genres
    assert not {"seen live", "female vocalists", "hip hop", "80s", "britney spears", "beyonce"} & genres
    sums = answers.table("profiles").group_by("user").aggregate([("posterior", "sum")])["posterior_sum"]
    np.testing.assert_allclose(sums, 1)


def test_everyone_gets_a_full_list_of_unheard_items(answers):
    lists = answers.table("recommendations").select(["user", "item", "score"])
    assert len(lists) == 1892 * 25 and pc.all(pc.is_finite(lists["score"])).as_py()
    assert len(lists.join(answers.table("plays").select(["user", "item"]), ["user", "item"], join_type="inner")) == 0
