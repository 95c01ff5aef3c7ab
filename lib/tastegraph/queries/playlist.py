"""A playlist for someone who is not in the data, from a few items that they like."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph import ids
from tastegraph.kernels import measures
from tastegraph.queries.catalogue import Catalogue, Item
from tastegraph.queries.published import Published

REASONS = 3


class Scored(NamedTuple):
    """Candidates, and a function that gives what each liked item adds to the score of the candidate in a row."""

    items: pa.Array
    scores: np.ndarray
    parts: Callable[[int], np.ndarray]
    listeners: tuple[dict[str, Any], ...] = ()


def by_neighbours(published: Published, catalogue: Catalogue, liked: list[Item], listeners: int) -> Scored:
    """Each liked item votes for its stored neighbours, by the cosine of their listeners."""
    wanted = pa.array([item["item"] for item in liked], catalogue.table["item"].type)
    rows = pa.concat_tables(published.rows("associations", "item", item["item"]) for item in liked)
    others, voter = pc.unique(rows["other"]), pc.index_in(rows["item"], wanted).to_numpy()
    own, theirs = catalogue.column("listeners", rows["item"]), catalogue.column("listeners", rows["other"])
    votes = np.zeros((len(others), len(liked)))
    votes[pc.index_in(rows["other"], others).to_numpy(), voter] = measures.cosine(
        rows["coplays"].to_numpy(), own, theirs
    )
    return Scored(others, votes.sum(1), lambda row: votes[row])


def by_als(published: Published, catalogue: Catalogue, liked: list[Item], listeners: int) -> Scored:
    """The factors that ALS would give a user who played each liked item as often as its listeners do."""
    items, factors, own = _factors(published, "als_items", liked)
    chosen = published.get_job_settings("als")
    usual = catalogue.column("plays", pa.array([item["item"] for item in liked], items.type))
    weights = (chosen["alpha"] or published.manifest.jobs["als"].summary["alpha"]) * np.log1p(
        usual / [max(item["listeners"], 1) for item in liked]
    )
    system = factors.T @ factors + own.T * weights @ own + chosen["regularization"] * np.eye(own.shape[1])
    each = np.linalg.lstsq(system, own.T * (1 + weights))[0].astype(np.float32)
    return Scored(items, factors @ each.sum(1), lambda row: factors[row] @ each)


def by_svd(published: Published, catalogue: Catalogue, liked: list[Item], listeners: int) -> Scored:
    """The sum of the approximate rows of the users whose rows best match the likes, scaled to length 1."""
    items, factors, own = _factors(published, "svd_items", liked)
    taste, nearest = (own.sum(0) / np.sqrt(len(liked))).astype(np.float32), []
    for batch in published.iter_batches("svd_users"):
        similarity = _matrix(batch["factors"], len(taste)) @ taste
        close = similarity >= np.sort(similarity)[-listeners:].min(initial=np.inf)
        nearest.append(batch.append_column("similarity", pa.array(similarity)).filter(close))
    users = pa.Table.from_batches(nearest)
    users = users.take(ids.order(users["user"], -users["similarity"].to_numpy())[:listeners])
    total = _matrix(users["factors"], len(taste)).sum(0)
    return Scored(
        items, factors @ total, lambda row: own @ factors[row], tuple(users.drop_columns("factors").to_pylist())
    )


MODELS = {"neighbours": by_neighbours, "als": by_als, "svd": by_svd}


def _factors(published: Published, table: str, liked: list[Item]) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """All items, their factors, and the liked items' factors, which are 0 for an item with no plays."""
    rows = published.read_table(table)
    items, factors = rows["item"].combine_chunks(), _matrix(rows["factors"], len(rows["factors"][0]))
    places = pc.index_in(pa.array([item["item"] for item in liked], items.type), items).fill_null(-1).to_numpy()
    return items, factors, factors[places].astype(np.float64) * (places >= 0)[:, None]


def _matrix(lists: Any, width: int) -> np.ndarray:
    return pc.list_flatten(lists).to_numpy().reshape(-1, width)


def picks(
    published: Published, catalogue: Catalogue, liked: list[Item], scored: Scored, top: int, per_artist: int
) -> list[Item]:
    """The best allowed candidates with their reasons, and then popular items if those run out."""
    blocked = set(published.blocked_items.to_pylist())
    out = {item["item"] for item in liked} | blocked
    by_artist, listed = Counter[str](), []
    for item, row in _candidates(catalogue, scored):
        if item["item"] not in out and not (item["artist"] and 0 < per_artist <= by_artist[item["artist"]]):
            out.add(item["item"])
            by_artist[item["artist"]] += 1
            parts = np.empty(0) if row is None else scored.parts(row)
            because = [liked[at] for at in np.argsort(-parts, kind="stable") if parts[at] > 0]
            because = [own for own in because if own["item"] not in blocked][:REASONS]
            reason = f"goes with {', '.join(own['name'] for own in because)}"
            reason = reason if because else "popular" if row is None else "played by similar listeners"
            score = None if row is None else float(scored.scores[row])
            listed.append({**item, "score": score, "because": because, "reason": reason})
            if len(listed) == top:
                break
    return listed


def _candidates(catalogue: Catalogue, scored: Scored) -> Iterator[tuple[Item, int | None]]:
    for items, scores, modelled in ((scored.items, scored.scores, True), (catalogue.table["item"], None, False)):
        scores = catalogue.table["listeners"].to_numpy() if scores is None else scores
        left = np.flatnonzero(scores > 0) if not modelled else np.arange(len(scores))
        while len(left):  # the best few hundred at a time: a list seldom needs more
            best = scores[left] >= np.partition(scores[left], -min(300, len(left)))[-min(300, len(left))]
            rows, left = left[best], left[~best]
            rows = rows[ids.order(items.take(rows), -scores[rows], -catalogue.column("listeners", items.take(rows)))]
            for item, row in zip(catalogue.describe(items.take(rows).to_pylist()), rows.tolist(), strict=True):
                yield item, row if modelled else None
