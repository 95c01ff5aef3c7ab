"""RMSE beside MLlib's ALS and Surprise's SVD++, and what time and the hierarchy add where they are planted."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import surprise
from pyspark.ml.recommendation import ALS
from pyspark.sql import SparkSession

from benchmarks import data_sets
from benchmarks.running import table_from
from tastegraph.session import session
from tastegraph.synthetic import generate_ratings
from tastegraph.terminal.tables import show

ALS_GRID = {"centred": (False, True), "rank": (5, 20), "regParam": (0.1, 0.2, 0.4)}
SVDPP_GRID = {"n_factors": (10, 30), "n_epochs": (20, 50), "reg_all": (0.02, 0.1), "init_std_dev": (0.1, 0.01)}


def main(seed: int = 1) -> None:
    """The last 20% by time, or a random 20%, is the test. Peers are tuned on the same split of the training rows."""
    with session(None, None) as spark:
        rows = [_amazon(spark, by_time, seed) for by_time in (False, True)]
        show(rows, list(rows[0]))
        show(_planted(spark, seed), ["time", "hierarchy", "RMSE"])


def split(ratings: pd.DataFrame, by_time: bool, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    key = ratings.time.to_numpy() if by_time else np.random.default_rng(seed).random(len(ratings))
    later = key > np.quantile(key, 0.8)
    return ratings[~later], ratings[later]


def ours(
    spark: SparkSession, train: pd.DataFrame, test: pd.DataFrame, settings: dict[str, Any], **more: pd.DataFrame
) -> float:
    found = table_from(spark, "rating_predictions", settings, ratings=train, pairs=test.drop(columns="rating"), **more)
    return rmse(test, test[["user", "item"]].merge(found).rating.to_numpy())


def rmse(test: pd.DataFrame, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.mean((test.rating.to_numpy() - predicted) ** 2)))


def _amazon(spark: SparkSession, by_time: bool, seed: int) -> dict[str, Any]:
    train, test = split(data_sets.amazon_ratings(), by_time, seed)
    inner = split(train, by_time, seed + 1)

    def tuned(model: Callable[..., np.ndarray], grid: dict[str, tuple[Any, ...]]) -> float:
        choices = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        return rmse(
            test, model(train, test, **min(choices, key=lambda chosen: rmse(inner[1], model(*inner, **chosen))))
        )

    return {
        "split": "by time" if by_time else "random",
        "tastegraph": ours(spark, train, test, {}),
        "tastegraph, pairs without times": ours(spark, train, test.drop(columns="time"), {}),
        "MLlib ALS": tuned(lambda *rows, **chosen: _mllib(spark, *rows, **chosen), ALS_GRID),
        "SVD++": tuned(_svdpp, SVDPP_GRID),
    }


def _mllib(spark: SparkSession, train: pd.DataFrame, test: pd.DataFrame, centred: bool, **settings: Any) -> np.ndarray:
    """New users and items, for which MLlib gives NaN, get the mean."""
    mean = train.rating.mean()
    rows = spark.createDataFrame(train.assign(rating=train.rating - centred * mean))
    model = ALS(**settings, numUserBlocks=2, numItemBlocks=2, seed=1).fit(rows)
    found = test[["user", "item"]].merge(model.transform(spark.createDataFrame(test[["user", "item"]])).toPandas())
    return (found.prediction + centred * mean).fillna(mean).clip(1, 5).to_numpy()


def _svdpp(train: pd.DataFrame, test: pd.DataFrame, **settings: Any) -> np.ndarray:
    rows = surprise.Dataset.load_from_df(train[["user", "item", "rating"]], surprise.Reader()).build_full_trainset()
    model = surprise.SVDpp(**settings, cache_ratings=True, random_state=1).fit(rows)
    return np.array([model.predict(user, item).est for user, item in zip(test.user, test.item, strict=True)])


def _planted(spark: SparkSession, seed: int) -> list[dict[str, Any]]:
    tables = {name: table.to_pandas() for name, table in generate_ratings(3000, 12_000, 150_000, seed).items()}
    train, test = split(tables.pop("ratings"), False, seed)
    choices = [{"time": time, "hierarchy": hierarchy} for hierarchy, time in product((False, True), repeat=2)]
    return [chosen | {"RMSE": ours(spark, train, test, {"ratings": chosen}, **tables)} for chosen in choices]
