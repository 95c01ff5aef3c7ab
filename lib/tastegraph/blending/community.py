"""Everyone's plays and friendships, and what they say about each item."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from tastegraph.kernels import listeners
from tastegraph.kernels.grades import LOVE, graded
from tastegraph.kernels.listeners import Everyone
from tastegraph.kernels.sparse import Rows, cut, row_of_each, runs_within, without_zeros

ENTRIES_AT_ONCE = 2_000_000
RECENT = (0.05, 0.25)
"""The shares of the log's span that count as lately."""


@dataclass(frozen=True)
class Community:
    """`plays` and `days` go with the entries of `everyone.by_user`, whose values are 1 for a play and else 0.

    A day is the one on which the user first played the item, or NaN. `loved` has a 1 where the user's plays reach
    their own median. `about_items` holds features by item number.
    """

    everyone: Everyone
    plays: np.ndarray
    loved: Rows
    days: np.ndarray | None
    span: tuple[float, float]
    friends: Rows | None
    about_items: Mapping[str, np.ndarray]

    @classmethod
    def of(
        cls,
        by_user: Rows,
        by_item: Rows,
        days: np.ndarray | None,
        friends: Rows | None,
        allocate: Callable[..., np.ndarray] = np.empty,
    ) -> Community:
        played, loved = (allocate(by_user.values.shape, np.float32) for _ in range(2))
        span = (0.0, 0.0) if days is None else (float(np.fmin.reduce(days)), float(np.fmax.reduce(days)))
        days = days if span[1] > span[0] else None
        sums: dict[str, Any] = {}
        cuts, users = runs_within(np.diff(by_user.indptr), ENTRIES_AT_ONCE), 0
        for start, stop in pairwise(cuts):
            own, at = cut(by_user, start, stop), slice(by_user.indptr[start], by_user.indptr[stop])
            heard, listens = own.values > 0, without_zeros(own)
            played[at], loved[at] = heard, 0
            loved[at][heard] = graded(listens, None).values.astype(np.int8) & LOVE
            users += int(np.count_nonzero(np.diff(listens.indptr)))
            terms = {
                "listeners' breadth": np.log1p(np.diff(listens.indptr))[row_of_each(listens.indptr)],
                "plays": np.log1p(listens.values),
                "loved": loved[at][heard],
                **({} if days is None else _by_age(ages(days[at][heard], span))),
            }
            for name, term in terms.items():
                sums[name] = sums.get(name, 0) + np.bincount(listens.indices, term, by_item.height)
        counts = np.diff(by_item.indptr)
        about = {name: (total / np.maximum(counts, 1)).astype(np.float32) for name, total in sums.items()}
        about["share"] = (counts / max(counts.sum(), 1) * 1e6).astype(np.float32)
        everyone = listeners.everyone(by_user._replace(values=played), by_item, users)
        return cls(everyone, by_user.values, by_user._replace(values=loved), days, span, friends, about)

    @property
    def listeners(self) -> np.ndarray:
        return np.diff(self.everyone.by_item.indptr)


def ages(days: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    """From 0 on the log's last day to 1 on its first. An unknown day is old."""
    return np.nan_to_num((span[1] - days) / (span[1] - span[0]), nan=1.0).astype(np.float32)


def lately(ages: np.ndarray) -> np.ndarray:
    """A column of weights for each of `RECENT`, which halve over that share of the span."""
    return np.exp2(-ages[:, None] / np.array(RECENT, np.float32))


def _by_age(ages: np.ndarray) -> dict[str, np.ndarray]:
    return {"age": ages, **{f"trend {share}": part for share, part in zip(RECENT, lately(ages).T, strict=True)}}
