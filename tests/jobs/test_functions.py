"""The jobs' functions, given DataFrames as callers have them."""

import pytest

import tastegraph
from fixtures import as_pairs, random_plays, tuples, write
from tastegraph import UserError
from tastegraph.jobs.als import als_factors
from tastegraph.jobs.associations import associations
from tastegraph.jobs.audiences import audiences
from tastegraph.jobs.evaluate import metrics
from tastegraph.jobs.love import love_predictions
from tastegraph.jobs.profiles import genre_priors, genre_profiles
from tastegraph.jobs.recommend import recommendations
from tastegraph.jobs.social import feed, follows
from tastegraph.jobs.squares import squares
from tastegraph.jobs.stats import item_stats, user_stats
from tastegraph.jobs.svd import svd_factors
from tastegraph.jobs.tune import tune
from tastegraph.log import Log
from tastegraph.request import Request
from tastegraph.runner import run_alone
from tastegraph.settings import load

SETTINGS = load(None, {"als.rank": 2, "svd.rank": 2, "recommend.model": "als", "audiences.min_people": 2})


def select_pairs(plays):
    pairs = plays.sparkSession.createDataFrame([(0, 1), (1, 2), (1, 2)], "user long, item long")
    return pairs.select(*(pairs[column].cast(dict(plays.dtypes)["item"]) for column in pairs.columns))


def select_genres(plays):
    return plays.sparkSession.range(10).selectExpr("id as item", "string(id % 2) as genre")


FUNCTIONS = {
    "item_stats": item_stats,
    "user_stats": user_stats,
    "associations": lambda plays: associations(plays)[0],
    "genre_priors": lambda plays: genre_priors(plays, select_genres(plays)),
    "genre_profiles": lambda plays: genre_profiles(plays, select_genres(plays)),
    "als_factors": lambda plays: als_factors(plays, SETTINGS)[0],
    "svd_factors": lambda plays: svd_factors(plays, SETTINGS)[0],
    "squares": lambda plays: squares(plays, select_pairs(plays)),
    "recommendations": lambda plays: recommendations(plays, SETTINGS)[0],
    "audiences": lambda plays: audiences(Log(plays), SETTINGS)["artists"],
    "follows": follows,
    "feed": lambda plays: feed(plays, select_pairs(plays).toDF("user", "friend")),
}
TRAINING_FUNCTIONS = {
    "love_predictions": lambda plays: love_predictions(plays, select_pairs(plays)),
    "tune": lambda plays: tune(Log(plays)),
    "metrics": lambda plays: metrics(Log(plays)),
}


@pytest.fixture(scope="module")
def plays(spark):
    return as_pairs(spark, random_plays(1, 20, 10, 0.4))


@pytest.mark.parametrize(
    "name",
    [
        name if name in ("item_stats", "associations") else pytest.param(name, marks=pytest.mark.slow)
        for name in FUNCTIONS
    ],
)
def test_rows_of_one_pair_add_up(plays, name):
    expected = tuples(FUNCTIONS[name](plays.withColumn("plays", 2 * plays.plays)))
    assert expected and tuples(FUNCTIONS[name](plays.union(plays))) == expected


@pytest.mark.parametrize("name", sorted({*FUNCTIONS, *TRAINING_FUNCTIONS} - {"genre_priors"}))
def test_a_misnamed_column_is_a_user_error(plays, name):
    with pytest.raises(UserError, match=r'has no column `user`.*withColumnRenamed\("user_id", "user"\)'):
        (FUNCTIONS | TRAINING_FUNCTIONS)[name](plays.withColumnRenamed("user", "user_id"))


@pytest.mark.parametrize(
    ("expressions", "message"),
    [
        (["nullif(user, 0) as user", "item", "plays"], "missing, negative or infinite"),
        (["user", "item", "-plays as plays"], "missing, negative or infinite"),
        (["user", "item", "string(plays) as plays"], "must hold numbers, got string"),
        (["user", "item", "plays as play_count"], "has no column `plays`"),
    ],
)
def test_a_bad_value_is_a_user_error(plays, expressions, message):
    with pytest.raises(UserError, match=message):
        associations(plays.selectExpr(*expressions))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["associations", "recommendations", "follows", "feed", "squares", "audiences"])
def test_large_arrow_types_change_nothing(spark, plays, name):
    text_plays = plays.selectExpr("string(user) as user", "string(item) as item", "plays")
    expected = tuples(FUNCTIONS[name](text_plays))
    spark.conf.set("spark.sql.execution.arrow.useLargeVarTypes", "true")
    try:
        assert tuples(FUNCTIONS[name](text_plays)) == expected
    finally:
        spark.conf.set("spark.sql.execution.arrow.useLargeVarTypes", "false")


@pytest.mark.slow
def test_a_playlist_uses_the_settings_that_the_factors_were_fitted_with(spark, tmp_path):
    rows = "".join(f"{user},{item}\n" for user, item in zip(*random_plays(1, 40, 20, 0.3).nonzero(), strict=True))
    input = write(tmp_path, {"plays.csv": "user,item\n" + rows}) / "plays.csv"

    def run_jobs(*jobs, **settings):
        for job in jobs:
            run_alone(
                job,
                Request.of(input, tmp_path / "out", load(None, {"recommend.model": "als", **settings}), "one", None),
                spark,
            )

    run_jobs("ingest", "als", "publish", **{"als.regularization": 0.1, "als.rank": 3})
    expected = tastegraph.open(tmp_path / "out").playlist(["1"])
    run_jobs("evaluate", "publish")
    output = tastegraph.open(tmp_path / "out")
    assert output.playlist(["1"]) == expected and output.manifest.settings["als"]["rank"] == 3
