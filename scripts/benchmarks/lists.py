"""The published recommendations on public data, beside implicit's ALS, tuned on a split of the training rows."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from pyspark.sql import SparkSession
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import data_sets
from benchmarks.data_sets import DATA
from benchmarks.running import table_from
from tastegraph.kernels.metrics import accuracy
from tastegraph.session import session
from tastegraph.terminal.tables import show

K, SHARE = 20, 0.2
PUBLISHED_SPLITS = ("gowalla", "amazon-book")


def main(names: list[str], seed: int = 2027, peers: bool = True) -> None:
    """NAMES are gowalla, amazon-book, lastfm and playlists. The last two hold out a fifth of each user's items."""
    with session(None, None) as spark:
        for name in names:
            if name in PUBLISHED_SPLITS:
                train, test = (pd.read_parquet(DATA / name / f"{part}.parquet") for part in ("train", "test"))
            else:
                plays = data_sets.lastfm_plays() if name == "lastfm" else data_sets.playlists().assign(plays=1)
                train, test = split(plays, seed)
            inputs = {"plays": train, **load_metadata(name, test)}
            rows = [score_published_table(spark, inputs, test)]
            if peers and name not in PUBLISHED_SPLITS:
                rows += tuned_implicit(train, test, seed)
            show(rows, ["model", "recall", "ndcg", "settings"], name)


def split(plays: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    random_values = pd.Series(np.random.default_rng(seed).random(len(plays)), plays.index)
    test_counts = np.round(plays.groupby("user").item.transform("size") * SHARE)
    is_test = random_values.groupby(plays.user).rank() <= test_counts
    return plays[~is_test], plays[is_test]


def load_metadata(name: str, test: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the data set's inputs other than `plays`. A user's own tags on their test items would leak the test."""
    if name == "playlists":
        return {"items": pd.read_csv(DATA / "playlists/tracks.csv")}
    if name != "lastfm":
        return {}
    tags = data_sets.load_lastfm_tags()
    is_leak = pd.MultiIndex.from_frame(tags[["user", "item"]]).isin(pd.MultiIndex.from_frame(test[["user", "item"]]))
    return {"tags": tags[~is_leak], "friends": data_sets.lastfm_friends(), "items": data_sets.load_lastfm_artists()}


def score_published_table(spark: SparkSession, inputs: dict[str, pd.DataFrame], test: pd.DataFrame) -> dict[str, Any]:
    """Score the table `recommendations` of a run with default settings, whose INPUT has no test row."""
    recommendations = table_from(spark, "recommendations", {}, **inputs)
    test_counts = test.groupby("user").size()
    hit_rows = recommendations[recommendations["rank"] <= K].merge(test[["user", "item"]], on=["user", "item"])
    hits = np.zeros((len(test_counts), K), bool)
    hits[test_counts.index.get_indexer(hit_rows.user), hit_rows["rank"] - 1] = True
    scores = {name: values.mean() for name, values in accuracy(hits, test_counts.to_numpy()).items()}
    return {"model": "tastegraph", **scores, "settings": "defaults"}


def tuned_implicit(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> list[dict[str, Any]]:
    """The best at rank 64, and the best at any rank up to 256."""
    inner, alpha = split(train, seed + 1), 1 / np.log1p(train.plays).mean()
    tried: dict[tuple[int, float, float], float] = {}

    def best_of(grid: Any) -> tuple[int, float, float]:
        tried.update({chosen: implicit_scores(*inner, *chosen)["ndcg"] for chosen in grid if chosen not in tried})
        return max(tried, key=tried.__getitem__)

    small = best_of(product([64], (3 * alpha, 10 * alpha, 30 * alpha, 90 * alpha), (3, 30, 100, 300)))
    large = best_of(product((128, 256), (small[1] / 2, small[1]), (small[2], 2 * small[2], 4 * small[2])))
    described = "factors={}, alpha={:.3g}, regularization={:g}"
    return [
        {"model": "implicit's ALS", **implicit_scores(train, test, *chosen), "settings": described.format(*chosen)}
        for chosen in (small, large)
    ]


def implicit_scores(
    train: pd.DataFrame, test: pd.DataFrame, rank: int, alpha: float, penalty: float
) -> dict[str, float]:
    shape = max(train.user.max(), test.user.max()) + 1, max(train.item.max(), test.item.max()) + 1
    confidence = sparse.csr_matrix((1 + alpha * np.log1p(train.plays), (train.user, train.item)), shape, np.float32)
    hidden, users = sparse.csr_matrix((np.ones(len(test)), (test.user, test.item)), shape), np.unique(test.user)
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(rank, penalty, iterations=15, random_state=1)
        model.fit(confidence, show_progress=False)
    items = model.recommend(users, confidence[users], K)[0]
    hits = hidden[users[:, None], items].toarray() > 0
    return {name: values.mean() for name, values in accuracy(hits, np.diff(hidden.indptr)[users]).items()}
