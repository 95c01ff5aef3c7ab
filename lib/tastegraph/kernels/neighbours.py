"""Each item's best neighbours by a measure of co-plays, and the most co-played pairs."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tastegraph.kernels import coplays, measures
from tastegraph.kernels.heap import Heaps, empty_heaps, sort_best_first
from tastegraph.kernels.jit import in_threads
from tastegraph.kernels.lanes import MASK_BITS, aligned, padded
from tastegraph.kernels.queues import NARROW, empty_queues
from tastegraph.kernels.scoring import LOW, WALK, Columns, Scoring
from tastegraph.kernels.sparse import Rows, entries_of, offsets, runs_within


class Walk(NamedTuple):
    """RP3beta: a step through a user of d items weighs d^-alpha, and an item of n listeners is damped by n^-beta."""

    alpha: float
    beta: float

    def weights(self, degrees: np.ndarray) -> tuple[np.ndarray, float]:
        """In whole units, so that sums are exact and fit 31 bits. Also the size of a unit."""
        exact = np.maximum(degrees, 1.0) ** -self.alpha
        scale = min(2**16, (LOW - len(exact)) / exact.sum())
        return np.ceil(exact * scale).astype(np.uint32), 1 / scale

    def damping(self, listeners: np.ndarray) -> np.ndarray:
        return np.maximum(listeners, 1.0) ** -self.beta


class Found(NamedTuple):
    """The length of each item's list, every list's neighbours and co-plays, and rows of (item, other, coplays)."""

    sizes: np.ndarray
    others: np.ndarray
    coplays: np.ndarray
    pairs: np.ndarray


class Neighbours:
    """Items' best neighbours, and the most co-played pairs among those counted."""

    def __init__(
        self,
        listeners: np.ndarray,
        users_of: np.ndarray,
        by: str | Walk,
        min_coplays: int,
        longest: int | None = None,
        budget: float = np.inf,
        pairs: int = 0,
        is_blocked: np.ndarray | None = None,
    ) -> None:
        """`users_of` lists each item's `listeners` in turn. It is transposed in chunks of `budget` bytes.

        A `Walk`'s lists hold sums of weights in place of co-plays. Users with over `longest` items are left out.
        `pairs` is how many of the most co-played pairs are wanted. An item that `is_blocked` has neighbours, but is in
        no list and no pair. Its listeners still count among all users.
        """
        self._is_blocked = np.zeros(len(listeners), bool) if is_blocked is None else is_blocked
        self._plays, self._by = Rows(offsets(listeners), users_of, np.empty(0, np.float32)), by
        degrees = self._degrees(0, len(listeners), users_of.max(initial=0) + 1)
        self._kept = degrees <= (longest or len(listeners))
        self._by_rarity = np.argsort(listeners, kind="stable").astype(np.int32)
        self._rarity, self.chunks = np.argsort(self._by_rarity), runs_within(4 * listeners, budget)
        if isinstance(by, Walk):
            order, (weights, self._unit), damping = WALK, by.weights(degrees), by.damping(listeners)
        else:
            order, weights, damping = measures.ORDERS.index(by), np.empty(0, np.uint32), np.empty(0)
        xlogx = measures.xlogx_table(int(np.count_nonzero(degrees)))
        self._scoring = Scoring(order, min_coplays, listeners, xlogx, weights, damping)
        self._only = self._columns(*self.chunks) if len(self.chunks) == 2 else None
        self._pairs, self._least_pair = pairs, 1 if pairs else LOW
        if pairs and len(first := self.of(np.zeros(1, np.int64), 1, 1).pairs) == pairs:
            self._least_pair = int(first[-1, 2])  # the first item's pairs set a bar for all others

    def of(self, items: np.ndarray, top: int, threads: int) -> Found:
        """Lists are best first. The pairs found hold those of the most co-played that begin with our items."""
        best = empty_heaps(len(items), top)
        found = [
            part
            for chunk in pairwise(self.chunks)
            for part in self._count(items, self._only or self._columns(*chunk), best, threads)
        ]
        in_threads(lambda low, high: sort_best_first(best, low, high), offsets(best.sizes), threads)
        ties = best.ties[np.arange(top) < best.sizes[:, None]]
        others, both = self._by_rarity[LOW - (ties & LOW)], (ties >> 32).astype(np.int32)
        return Found(best.sizes, others, both, most_coplayed(np.concatenate(found), self._pairs))

    def similarities(self, items: np.ndarray, found: Found) -> Rows:
        """The items' lists, valued by the cosine or by the walk's chance."""
        listeners, sizes = self._scoring.listeners, found.sizes
        if isinstance(self._by, Walk):
            own = np.repeat(self._unit * np.maximum(listeners[items], 1.0) ** -self._by.alpha, sizes)
            values = found.coplays * own * self._scoring.damping[found.others]
        else:
            values = measures.cosine(found.coplays, np.repeat(listeners[items], sizes), listeners[found.others])
        return Rows(offsets(sizes), found.others, values.astype(np.float32))

    def _degrees(self, first: int, last: int, height: int) -> np.ndarray:
        degrees = np.zeros(height, np.int64)
        coplays.add_degrees(self._plays.indices[self._plays.indptr[first] : self._plays.indptr[last]], degrees)
        return degrees

    def _columns(self, first: int, last: int) -> Columns:
        items = (first + np.argsort(self._rarity[first:last])).astype(np.int32)
        degrees = self._degrees(first, last, len(self._kept))
        blocked_entries = entries_of(self._plays.indptr, items[self._is_blocked[items]])[0]
        degrees -= np.bincount(self._plays.indices[blocked_entries], minlength=len(degrees))
        indptr = offsets(degrees * self._kept)
        listeners, rarity = self._scoring.listeners[items].astype(np.int32), self._rarity[items].astype(np.int32)
        columns = Columns(indptr, np.empty(indptr[-1], np.uint32), items, listeners, rarity)
        coplays.place_columns(self._plays, self._kept, self._is_blocked, indptr[:-1].copy(), columns)
        return columns

    def _count(self, items: np.ndarray, columns: Columns, best: Heaps, threads: int) -> list[np.ndarray]:
        """Items with few listeners get narrow counters, which stay in cache. Returns candidates for the top pairs."""
        listeners = self._scoring.listeners[items]
        widths = np.searchsorted([NARROW, 2**16], listeners, "right") + 2 * (self._scoring.by == WALK)
        slots = np.argsort(-listeners, kind="stable")

        def work(low: int, high: int) -> np.ndarray:
            top, queues = empty_heaps(1, max(self._pairs, 1)), empty_queues(best.scores.shape[1])
            for width, kind in reversed(list(enumerate((np.uint8, np.uint16, np.uint32)))):
                width_slots = slots[low:high][widths[slots[low:high]].clip(max=2) == width]
                is_blocked = self._is_blocked[items[width_slots]]
                for some, least_pair in ((width_slots[~is_blocked], self._least_pair), (width_slots[is_blocked], LOW)):
                    if len(some):
                        counts = aligned((padded(len(columns.items)) + MASK_BITS,), kind)
                        counts[:] = 0
                        coplays.count(
                            self._plays, some, items, columns, counts, self._scoring, best, top, least_pair, queues
                        )
            key, both = top.ties[0, : top.sizes[0]], top.scores[0, : top.sizes[0]].astype(np.int64)
            return np.column_stack([LOW - (key >> 32), LOW - (key & LOW), both])

        return in_threads(work, offsets(listeners[slots] + 100), threads)


def measure_of(model: str, settings: Any) -> tuple[str | Walk, int]:
    """How the model `neighbours` or `rp3beta` orders an item's neighbours, and how many it keeps."""
    if model == "neighbours":
        return "cosine", settings.neighbours.top
    return Walk(settings.rp3beta.alpha, settings.rp3beta.beta), settings.rp3beta.top


def most_coplayed(pairs: np.ndarray, top: int) -> np.ndarray:
    """The first rows of (item, other, coplays) by most co-plays, then by item numbers."""
    return pairs[np.lexsort((pairs[:, 1], pairs[:, 0], -pairs[:, 2]))[:top]]
