"""Scores for paths longer than a square, from low-rank projections of the graph.

They speak for a rare item whose few raters share nothing with the user directly.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tastegraph.kernels import seeding
from tastegraph.kernels.als import gram, whitening
from tastegraph.kernels.sparse import Rows, row_of_each

RANKS, PASSES, MOST_ITEMS = (8, 24, 64), 3, 300_000


class Weighting(NamedTuple):
    """An edge weighs `by_grade`, over the root of its user's degree and this power of its item's."""

    by_grade: tuple[float, float, float, float]
    power: float


WEIGHTINGS = (
    Weighting((0.75, 1.25, 0.5, 1.75), 0.0),
    Weighting((0.75, 1.25, 0.5, 1.75), 0.35),
    Weighting((1, 1, 1, 1), 0.15),
)


class Projection(NamedTuple):
    """The right singular vectors of the weighted edges, times their singular values."""

    weighting: Weighting
    degrees: np.ndarray
    items: np.ndarray
    squares: np.ndarray


def projections(sample: Rows, keys: np.ndarray, degrees: np.ndarray) -> Iterator[Projection]:
    """By a few passes of subspace iteration over some users' graded edges. Only the most popular items take part."""
    for seed, weighting in enumerate(WEIGHTINGS):
        edges, users = _weighted(sample, weighting, degrees), seeding.uniform(keys, seed, RANKS[-1] + 8)
        for _ in range(PASSES):
            users = edges @ (edges.T @ users)
            users = users @ whitening(gram(users), 0)[0].astype(np.float32)
        items = edges.T @ users
        squares, turn = np.linalg.eigh(gram(items))
        squares = np.maximum(squares[::-1], 1e-6 * squares[-1] + 1e-30)
        yield Projection(weighting, degrees, items @ turn[:, ::-1].astype(np.float32), squares.astype(np.float32))


def scores(projection: Projection, history: Rows, targets: Rows) -> np.ndarray:
    """For each target, the dot product and the cosine with its user at each rank."""
    users = _weighted(history, projection.weighting, projection.degrees) @ projection.items / projection.squares
    known = targets.indices < len(projection.items)
    user, item = users[row_of_each(targets.indptr)], projection.items[targets.indices * known] * known[:, None]
    columns = []
    for rank in RANKS:
        dot, left, right = (
            np.einsum("ij,ij->i", a[:, :rank], b[:, :rank]) for a, b in ((user, item), (user, user), (item, item))
        )
        columns += [dot, dot / (np.sqrt(left * right) + np.float32(1e-9))]
    return np.column_stack(columns)


def _weighted(edges: Rows, weighting: Weighting, degrees: np.ndarray) -> sparse.csr_matrix:
    sizes = np.diff(edges.indptr)
    weights = np.array(weighting.by_grade)[edges.values.astype(np.int8)] * np.repeat(
        np.maximum(sizes, 1) ** -0.5, sizes
    )
    weights *= (np.maximum(degrees, 1) ** -weighting.power)[edges.indices]
    whole = sparse.csr_matrix((weights.astype(np.float32), edges.indices, edges.indptr), (edges.height, len(degrees)))
    return whole if len(degrees) <= MOST_ITEMS else whole[:, :MOST_ITEMS]
