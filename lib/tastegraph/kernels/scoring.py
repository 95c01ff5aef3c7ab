"""The order of an item's neighbours: a score from their co-plays, and a key that breaks ties."""

from typing import NamedTuple

import numpy as np

from tastegraph.kernels import measures
from tastegraph.kernels.jit import inlined, kernel, step

LLR, LIFT, COPLAYS, COSINE, WALK = range(len(measures.ORDERS) + 1)
LOW, REFUSED = 2**31 - 1, -1.0

_lift, _llr, _cosine = step(measures.lift), step(measures.llr), step(measures.cosine)


class Scoring(NamedTuple):
    """How pairs are ordered.

    Under `WALK`, a shared listener adds their entry of `weights`, and the sum is multiplied by the other's `damping`.
    """

    by: int
    min_coplays: int
    listeners: np.ndarray
    xlogx: np.ndarray
    weights: np.ndarray
    damping: np.ndarray


class Columns(NamedTuple):
    """Some items by user. Column c is `items[c]`. Columns are in order of `rarity`: by fewest listeners, then by id."""

    indptr: np.ndarray
    indices: np.ndarray
    items: np.ndarray
    listeners: np.ndarray
    rarity: np.ndarray


@inlined
def score_of(item: int, columns: Columns, column: int, both: int, scoring: Scoring) -> float:
    a, b, users = scoring.listeners[item], np.int64(columns.listeners[column]), len(scoring.xlogx) - 1
    if both < scoring.min_coplays or (scoring.by == LLR and both * users <= a * b):
        return REFUSED
    if scoring.by == LLR:
        return _llr(both, a, b, users, scoring.xlogx)
    if scoring.by == LIFT:
        return _lift(both, a, b, users)
    if scoring.by == COSINE:
        return _cosine(both, a, b)
    return both * scoring.damping[columns.items[column]] if scoring.by == WALK else float(both)


@inlined
def tie_of(columns: Columns, column: int, both: int) -> int:
    return (both << 32) | (LOW - columns.rarity[column])


@kernel
def llrs(both: np.ndarray, a: np.ndarray, b: np.ndarray, users: int, xlogx: np.ndarray) -> np.ndarray:
    found = np.empty(len(both))
    for at in range(len(both)):
        found[at] = _llr(both[at], a[at], b[at], users, xlogx)
    return found
