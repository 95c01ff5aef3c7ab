"""Ranking metrics for each user, and their means with 95% intervals."""

from typing import NamedTuple

import numpy as np

Z = 1.959964


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def accuracy(hits: np.ndarray, hidden: np.ndarray) -> dict[str, np.ndarray]:
    """`hits` has a row for each user and a column for each of k places. Each user has `hidden` items, at least one."""
    k, found = hits.shape[1], hits.sum(1)
    gains = 1 / np.log2(np.arange(k) + 2)
    ideal = np.cumsum(gains)[np.minimum(hidden, k) - 1]
    return {"recall": found / hidden, "precision": found / k, "ndcg": (hits * gains).sum(1) / ideal}


def mean(values: np.ndarray) -> Estimate:
    """Of values from 0 to 1, by the normal approximation. One value alone says nothing of the spread."""
    error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else 1.0
    return _around(float(values.mean()), float(error), 1.0)


def coverage(items: np.ndarray, catalogue: int) -> Estimate:
    """The share of the catalogue in some row of `items`, where -1 pads. The interval is the jackknife's, over users."""
    counts = np.bincount(items.ravel() + 1)
    counts[0] = 0
    alone = (counts[items + 1] == 1).sum(1) / catalogue
    return _around(np.count_nonzero(counts) / catalogue, float(alone.std() * np.sqrt(len(items) - 1)), 1.0)


def root_mean_square(errors: np.ndarray, user: np.ndarray) -> Estimate:
    """One user's errors go together, so users are the units of the interval."""
    value = float(np.mean(errors**2))
    error = np.linalg.norm(np.bincount(user, errors**2 - value)) / len(errors)
    return Estimate(*(float(np.sqrt(bound)) for bound in _around(value, float(error), np.inf)))


def _around(value: float, error: float, most: float) -> Estimate:
    return Estimate(float(value), max(float(value) - Z * error, 0.0), min(float(value) + Z * error, most))
