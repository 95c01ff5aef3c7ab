"""Measures of association from four counts: listeners of both items, of each, and of anything.

These are plain NumPy, so that questions use them without Numba. The co-play kernel compiles the same functions.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

ORDERS = ("llr", "lift", "coplays", "cosine")


def xlogx_table(users: int) -> np.ndarray:
    """x·ln(x) for every count from 0 to `users`."""
    counts = np.arange(users + 1, dtype=np.float64)
    return counts * np.log(np.maximum(counts, 1))


def lift(both: Any, a: Any, b: Any, users: int) -> Any:
    return (1.0 * both * users) / (1.0 * a * b)


def cosine(both: Any, a: Any, b: Any) -> Any:
    # Dividing exact products first makes equal ratios give equal floats.
    return np.sqrt((1.0 * both * both) / (1.0 * a * b))


def llr(both: Any, a: Any, b: Any, users: int, xlogx: np.ndarray) -> Any:
    """Dunning's G² of the two-by-two table."""
    cells = (xlogx[a - both] + xlogx[b - both]) + (xlogx[both] + xlogx[users - a - b + both])
    margins = (xlogx[a] + xlogx[users - a]) + (xlogx[b] + xlogx[users - b])
    return np.maximum(2.0 * (cells + xlogx[users] - margins), 0.0)


def describe(
    both: np.ndarray, a: np.ndarray, b: np.ndarray, xlogx: np.ndarray, llr: Callable[..., np.ndarray] = llr
) -> dict[str, np.ndarray]:
    """Every published measure, by column name. A job gives a compiled `llr`."""
    users = len(xlogx) - 1
    return {
        "coplays": both.astype(np.int64),
        "joint": both / users,
        "confidence": both / a,
        "lift": lift(both, a, b, users),
        "llr": llr(both, a, b, users, xlogx),
    }
