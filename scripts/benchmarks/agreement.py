"""Checks that the fast answers are the right ones."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.libraries import PRODUCTS, Loaded, load
from benchmarks.sides import ALS, NEIGHBOURS, TOP
from tastegraph.kernels.measures import llr, xlogx_table


def check(path: Path, ours: Path, peers: dict[str, Path]) -> None:
    """Prints each comparison, and fails if one is out of bounds."""
    log, failed = load(path), []

    def say(what: str, figure: str, right: bool) -> None:
        print(f"{what}: {figure}")
        failed.extend([] if right else [what])

    own = _als_factors(log, ours)
    loss, exact = als_loss(log, *own, ALS["alpha"]), exact_lists(log, *own, ours / "recommendations", TOP)
    say("Lists equal to scoring every item", f"{exact:.1%}", exact == 1)
    exact = exact_neighbours(log, ours / "associations")
    say("Neighbours with the counts of SciPy's product, and no better one left out", f"{exact:.1%}", exact == 1)
    for name, folder in peers.items():
        theirs = als_loss(log, *_als_factors(log, folder), ALS["alpha"])
        say(f"ALS loss, ours and with {name}", f"{loss:.5f} and {theirs:.5f}", loss <= theirs * 1.001)
    if "spark" in peers:
        same = same_neighbours(ours / "associations", peers["spark"] / "associations")
        say("Neighbours and counts equal to the row self-join's", f"{same:.4%}", same > 0.9999)
    if "libraries" in peers:
        folder = peers["libraries"]
        for name in PRODUCTS:
            same = same_counts(log, ours / "associations", folder / name)
            say(f"Counts equal to {name}'s, where both list a pair", f"{same:.1%}", same == 1)
        mine, theirs = (pq.read_table(side / "svd_spectrum")["singular_value"].to_numpy() for side in (ours, folder))
        error = np.abs(mine / theirs - 1).max()
        say("The largest difference in a singular value", f"{error:.5%}", error < 0.001)
    if failed:
        raise SystemExit(f"The answers disagree. {'. '.join(failed)}.")


def _als_factors(log: Loaded, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    return factors(folder / "als_users", log.users), factors(folder / "als_items", log.items)


def _sampled(ids: pa.Array, path: Path, key: str) -> tuple[np.ndarray, pa.Table]:
    """The numbers of 200 ids, and their rows of a table."""
    sample = np.random.default_rng(0).choice(len(ids), 200, replace=False)
    return sample, pq.read_table(path, filters=[(key, "in", ids.take(sample).to_pylist())])


def same_counts(log: Loaded, ours: Path, theirs: Path) -> float:
    mine, others = (
        _sampled(log.items, path, "item")[1].select(["item", "other", "coplays"]) for path in (ours, theirs)
    )
    both = mine.join(others.cast(mine.schema), ["item", "other"], join_type="inner", right_suffix="_too")
    return float(np.mean(both["coplays"].to_numpy() == both["coplays_too"].to_numpy()))


def exact_neighbours(log: Loaded, lists: Path) -> float:
    """The share of sampled items whose lists have the right counts, and the highest ratios that there are."""
    (sample, rows), played = _sampled(log.items, lists, "item"), log.plays.sign()
    listeners, users, right = played.getnnz(0).astype(np.int64), played.shape[0], 0
    rows, xlogx = rows.append_column("at", pc.index_in(rows["other"], log.items)).sort_by("rank"), xlogx_table(users)
    for item, row in zip(sample, played[:, sample].T @ played, strict=True):
        both, listed = row.toarray()[0].astype(np.int64), rows.filter(pc.equal(rows["item"], log.items[item].as_py()))
        others = np.setdiff1d(np.flatnonzero(both * users > listeners[item] * listeners), item)
        best = np.sort(llr(both[others], listeners[item], listeners[others], users, xlogx))[::-1][:NEIGHBOURS]
        right += np.array_equal(listed["coplays"], both[listed["at"]]) and np.array_equal(listed["llr"], best)
    return right / len(sample)


def factors(path: Path, ids: pa.Array) -> np.ndarray:
    """A table of (id, factors) in the order of `ids`."""
    table = pq.read_table(path)
    values = pc.list_flatten(table.column(1)).to_numpy().reshape(len(table), -1)
    return values[pc.index_in(ids, table.column(0).cast(ids.type).combine_chunks()).to_numpy()]


def als_loss(log: Loaded, users: np.ndarray, items: np.ndarray, alpha: float) -> float:
    """The confidence-weighted squared error over all users and items, for each play."""
    plays, total = log.plays.tocoo(), np.sum((users.T.astype(float) @ users) * (items.T.astype(float) @ items))
    for start in range(0, plays.nnz, 500_000):
        some = slice(start, start + 500_000)
        score = np.einsum("ij,ij->i", users[plays.row[some]], items[plays.col[some]], dtype=float)
        total += np.sum((1 + alpha * np.log1p(plays.data[some])) * (1 - score) ** 2 - score**2)
    return total / plays.nnz


def same_neighbours(ours: Path, theirs: Path) -> float:
    """The share of their (item, other, coplays) rows that we have too."""
    columns = ["item", "other", "coplays"]
    mine, others = (pq.read_table(path, columns=columns) for path in (ours, theirs))
    return len(others.cast(mine.schema).join(mine, columns, join_type="left semi")) / max(len(others), len(mine))


def exact_lists(log: Loaded, users: np.ndarray, items: np.ndarray, lists: Path, top: int) -> float:
    """The share of sampled users whose lists are what scoring every item gives."""
    (sample, rows), right, items = _sampled(log.users, lists, "user"), 0, items.astype(float)
    rows = rows.sort_by("rank")
    for user in sample:
        scores = items @ users[user].astype(float)
        scores[log.plays[user].indices] = -np.inf
        listed = rows.filter(pc.equal(rows["user"], log.users[user].as_py()))["item"].to_pylist()
        right += listed == log.items.take(np.argsort(-scores)[:top]).to_pylist()
    return right / len(sample)
