"""How well `follows` finds hidden friendships on Last.fm, and how many of the exact neighbours its search finds."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

import tastegraph
from benchmarks import data_sets, libraries
from benchmarks.running import table_from
from tastegraph.session import session

TOP, SAMPLE = 10, 300


def main(folder: Path | None = None, seed: int = 1) -> None:
    """With --folder, measure the search on what the benchmark `whole` kept there."""
    if folder:
        return _search_recall(folder, seed)
    friends = data_sets.lastfm_friends()
    hidden = friends.sample(frac=0.2, random_state=seed)
    kept = friends.drop(hidden.index)
    with session(None, None) as spark:
        found = table_from(spark, "follows", {}, plays=data_sets.lastfm_plays(), friends=kept)
    own, wanted = (_both_ways(rows).groupby("user").friend.agg(set) for rows in (kept, hidden))
    listed, popular = (
        found.groupby("user").other.agg(set),
        own.map(len).sort_values(ascending=False, kind="stable").index,
    )
    ours = [len(listed.get(user, set()) & truth) / len(truth) for user, truth in wanted.items()]
    baseline = [
        len(set(popular[~popular.isin([user, *own.get(user, ())])][:TOP]) & truth) / len(truth)
        for user, truth in wanted.items()
    ]
    print(f"Recall@{TOP} of hidden friendships: {np.mean(ours):.3f}; by most friends: {np.mean(baseline):.3f}")


def _both_ways(friends: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([friends, friends.set_axis(["friend", "user"], axis=1)])


def _search_recall(folder: Path, seed: int) -> None:
    log = libraries.load(folder / "in/plays.parquet")
    played = (log.plays > 0).astype(np.float32)
    vectors = played @ sparse.diags(np.log1p(played.shape[0] / played.sum(0).A1))
    vectors = sparse.diags(vectors.power(2).sum(1).A1 ** -0.5) @ vectors
    by_item, sample = vectors.T.tocsr(), np.random.default_rng(seed).choice(played.shape[0], SAMPLE, replace=False)
    found = tastegraph.open(folder / "out").table("follows")
    found = found.filter(pc.is_in(found["user"], log.users.take(sample).cast(found["user"].type))).to_pandas()
    hits, kept = [], []
    for user in sample:
        cosines = (vectors[user] @ by_item).toarray()[0]
        cosines[user] = 0
        own = pa.array(found[found.user == log.users[user].as_py()].other, log.users.type)
        best, ours = np.sort(cosines)[-TOP:], cosines[pc.index_in(own, log.users).to_numpy()]
        hits.append((ours >= best[0] - 1e-6).sum() / TOP)
        kept.append(ours.sum() / best.sum())
    print(f"Of the exact top {TOP}, the search finds {np.mean(hits):.1%}, with {np.mean(kept):.1%} of their similarity")
