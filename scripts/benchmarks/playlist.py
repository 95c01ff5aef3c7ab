"""Which playlist model is best for a listener who is not in the data, and names three likes."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import tastegraph
from benchmarks import data_sets
from tastegraph.session import session
from tastegraph.terminal.tables import show

STRANGERS, LIKES, TOP = 300, 3, 25


def main(seed: int = 1) -> None:
    """NDCG@25 against the rest of each held-out user's items."""
    rows = []
    with session(None, None) as spark:
        for name, plays in (("Last.fm", data_sets.lastfm_plays()), ("playlists", data_sets.playlists())):
            plays = plays.sample(frac=1, random_state=seed)
            strangers = plays[plays.groupby("user").item.transform("size") >= 10].user.unique()[:STRANGERS]
            known = plays[~plays.user.isin(strangers)]
            with tempfile.TemporaryDirectory() as folder:
                known.to_parquet(Path(folder, "plays.parquet"), index=False)
                tastegraph.run(
                    Path(folder, "plays.parquet"), Path(folder, "out"), only="associations,als,svd", spark=spark
                )
                rows.append({"data": name, **_scores(Path(folder, "out"), known, plays[plays.user.isin(strangers)])})
    show(rows, list(rows[0]))


def _scores(output: Path, known: pd.DataFrame, strangers: pd.DataFrame) -> dict[str, float]:
    answers, counts, scores = tastegraph.open(output), known.item.value_counts(), []
    for _, own in strangers.groupby("user").item:
        liked = own[own.isin(counts.index)][:LIKES].tolist()
        if liked:
            lists = {
                model: [pick["item"] for pick in answers.playlist(liked, model)["playlist"]]
                for model in ("neighbours", "als", "svd")
            }
            lists["popular"] = [item for item in counts.index[: TOP + LIKES] if item not in liked][:TOP]
            scores.append({model: _ndcg(items, set(own) - set(liked)) for model, items in lists.items()})
    return pd.DataFrame(scores).mean().to_dict()


def _ndcg(items: list[int], hidden: set[int]) -> float:
    gains = 1 / np.log2(np.arange(TOP) + 2)
    return float(gains[: len(items)] @ [item in hidden for item in items] / gains[: len(hidden)].sum())
