import numpy as np
import pyarrow as pa
import pytest

from fixtures import tuples
from tastegraph.jobs.ratings import rating_predictions
from tastegraph.settings import load
from tastegraph.synthetic import generate_ratings

TABLES = generate_ratings(250, 1500, 9000, 0)
RATINGS = TABLES["ratings"].set_column(3, "time", TABLES["ratings"]["time"].cast(pa.timestamp("s", "UTC")))
TEST, TRAIN = RATINGS[:1000], RATINGS[1000:]
NEW = [(9999, 0), (0, 9999), (9999, 9999)]


def predict(spark, settings):
    pairs = spark.createDataFrame(TEST.drop_columns("rating")).unionByName(
        spark.createDataFrame(NEW, "user long, item long"), True
    )
    more = {name: spark.createDataFrame(TABLES[name]) for name in ("items", "tags")}
    found = rating_predictions(spark.createDataFrame(TRAIN), pairs, load(None, settings), **more)
    return {(user, item): rating for user, item, rating in tuples(found)}


def rmse(predictions):
    return np.sqrt(np.mean([(predictions[user, item] - rating) ** 2 for user, item, rating, _ in tuples(TEST)]))


def test_time_and_the_hierarchy_each_help_and_newcomers_get_a_rating_on_the_scale(spark):
    whole, timeless, flat = (predict(spark, {"ratings": off}) for off in ({}, {"time": False}, {"hierarchy": False}))
    assert rmse(whole) < 0.98 * min(rmse(timeless), rmse(flat)) < 0.9 * TEST["rating"].to_numpy().std()
    assert len(whole) == len(TEST) + len(NEW) and all(0 <= rating <= 100 for rating in whole.values())
    assert whole[9999, 9999] == pytest.approx(60, abs=15)


@pytest.mark.slow
def test_the_schedules_agree(spark):
    ratings = {"steps": 4, "sample": 1700}
    task = predict(spark, {"ratings": ratings})
    stages = predict(spark, {"ratings": ratings, "memory": {"schedule": "stages", "block_mb": 0.08}})
    assert stages == pytest.approx(task, abs=0.01)
