"""Track 2 error beside implicit's BPR: tell each user's three hidden loved items from three unrated ones."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from implicit.cpu.bpr import BayesianPersonalizedRanking
from scipy import sparse

from benchmarks import data_sets
from benchmarks.running import table_from
from tastegraph.session import session
from tastegraph.terminal.tables import show

BPR_GRID = {
    "loved_only": (False, True),
    "factors": (64, 256),
    "learning_rate": (0.01, 0.05),
    "regularization": (0.002, 0.01, 0.03),
    "iterations": (100, 400),
}


def main(seed: int = 1) -> None:
    """BPR is tuned on a second split of the training rows. tastegraph has its defaults, with love.against=unrated."""
    rows = []
    with session(None, None) as spark:
        for name, (input, edges) in with_love().items():
            train, test = split(edges, seed)
            inner = split(train, seed + 1)
            grid = [dict(zip(BPR_GRID, values, strict=True)) for values in product(*BPR_GRID.values())]
            best = min(grid, key=lambda chosen: error(bpr(*inner, **chosen)))
            tables = {input: train.drop(columns="loved"), "pairs": test[["user", "item"]]}
            scores = table_from(spark, "love_predictions", {"love.against": "unrated"}, **tables)
            ours, theirs = (
                error(test.merge(scores).rename(columns={"probability": "score"})),
                error(bpr(train, test, **best)),
            )
            figures = {"tastegraph": f"{ours:.2%}", "BPR": f"{theirs:.2%}", "lower by": f"{1 - ours / theirs:.1%}"}
            rows.append({"data": name, "pairs": len(test), **figures, "BPR's settings": str(best)})
    show(rows, list(rows[0]))


def with_love() -> dict[str, tuple[str, pd.DataFrame]]:
    plays, ratings = data_sets.lastfm_plays(), data_sets.amazon_ratings()
    return {
        "Last.fm": ("plays", plays.assign(loved=plays.plays >= plays.groupby("user").plays.transform("median"))),
        "Amazon": ("ratings", ratings.assign(loved=ratings.rating >= 4)),
    }


def split(edges: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Users with six loved items or more get three hidden, and three unrated ones, drawn as often as they are loved."""
    rng, loved = np.random.default_rng(seed), edges[edges.loved]
    hidden = (
        loved[loved.groupby("user").item.transform("size") >= 6]
        .sample(frac=1, random_state=rng)
        .groupby("user")
        .head(3)
    )
    drawn = pd.DataFrame({"user": hidden.user.to_numpy().repeat(20), "item": rng.choice(loved.item, 20 * len(hidden))})
    drawn = drawn.drop_duplicates().merge(edges[["user", "item"]], how="left", indicator=True)
    unrated = drawn[drawn["_merge"] == "left_only"].groupby("user").head(3)
    test = pd.concat([hidden[["user", "item"]].assign(label=1), unrated[["user", "item"]].assign(label=0)])
    return edges.drop(hidden.index), test.sample(frac=1, random_state=rng)  # shuffled, so that ties favour nobody


def error(scored: pd.DataFrame) -> float:
    called_loved = scored.groupby("user").score.rank(method="first", ascending=False) <= 3
    return float((called_loved != scored.label).mean())


def bpr(train: pd.DataFrame, test: pd.DataFrame, loved_only: bool, **settings: Any) -> pd.DataFrame:
    shape = max(train.user.max(), test.user.max()) + 1, max(train.item.max(), test.item.max()) + 1
    liked = train[train.loved] if loved_only else train
    model = BayesianPersonalizedRanking(**settings, random_state=1)
    model.fit(
        sparse.csr_matrix((np.ones(len(liked), np.float32), (liked.user, liked.item)), shape), show_progress=False
    )
    return test.assign(score=(model.user_factors[test.user] * model.item_factors[test.item]).sum(1))
