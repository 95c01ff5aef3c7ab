"""Counting co-plays between two sets of items, and offering them to each item's list of neighbours."""

import numpy as np

from tastegraph.kernels.heap import Heaps, push
from tastegraph.kernels.jit import inlined, step
from tastegraph.kernels.lanes import MASK_BITS, lowest_bit, over
from tastegraph.kernels.prefetch import FAR, rows_ahead
from tastegraph.kernels.queues import Queues, gather, merge
from tastegraph.kernels.scoring import LOW, WALK, Columns, Scoring, score_of, tie_of
from tastegraph.kernels.sparse import Rows

BYTES_A_PATH = 1024
"""Of counters that a scan passes in the time that it takes to offer one."""
SAFETY, RISE = 0.93, 1.03
"""A floor is this share of the last list's worst score, and rises by at most this factor from item to item."""


@step
def add_degrees(users: np.ndarray, degrees: np.ndarray) -> None:
    for user in users:
        degrees[np.uint32(user)] += 1


@step
def place_columns(plays: Rows, kept: np.ndarray, is_blocked: np.ndarray, free: np.ndarray, columns: Columns) -> None:
    """A blocked item's column stays empty, so it is nobody's neighbour."""
    for column, item in enumerate(columns.items):
        if is_blocked[item]:
            continue
        for at in range(plays.indptr[item], plays.indptr[item + 1]):
            user = np.uint32(plays.indices[np.uint64(at)])
            if kept[user]:
                columns.indices[np.uint64(free[user])] = column
                free[user] += 1


@step
def count(
    plays: Rows,
    slots: np.ndarray,
    items: np.ndarray,
    columns: Columns,
    counts: np.ndarray,
    scoring: Scoring,
    best: Heaps,
    top: Heaps,
    least_pair: int,
    queues: Queues,
) -> None:
    """Gustavson's sparse product, a row at a time: one increment for each path item – user – other.

    The counters are then read in one scan, or, when few were touched, by walking the same paths again. So a row
    costs its paths, however large the catalogue.

    A scan meets the best neighbours last, and would fill a list many times over. So narrow counters are queued by
    count, and the queues merged. Otherwise the scan leaves out scores under a floor that is guessed from the items
    before, and is repeated if too few reach that.
    """
    floor, last = 0.0, best.scores.shape[1]
    paths, kept = 0, False
    merging = counts.itemsize == 1 and len(columns.items) == len(scoring.listeners)
    for place, slot in enumerate(slots):
        item = items[slot]
        users = plays.indices[plays.indptr[item] : plays.indptr[item + 1]]
        paths *= kept
        for at, user in enumerate(users[:0] if kept else users):
            rows_ahead(columns.indptr, columns.indices, columns.indices, users, at)
            played = columns.indices[columns.indptr[user] : columns.indptr[user + 1]]
            paths += len(played)
            weight = scoring.weights[user] if scoring.by == WALK else np.uint32(1)
            for column in played:
                counts[column] += weight
        if paths * BYTES_A_PATH > counts.nbytes:
            following = items[slots[min(place + 1, len(slots) - 1)]]
            kept = following != item and _have_one_audience(plays, item, following)
            later = plays.indices[plays.indptr[following] : plays.indptr[following + 1]]
            for at in range(-FAR, 0):
                rows_ahead(columns.indptr, columns.indices, columns.indices, later, at)
            if merging and len(users) < least_pair:
                gather(columns, counts, scoring.min_coplays, last + 1, queues, not kept)
                merge(item, slot, columns, scoring, queues, best)
            else:
                guess = 0.0 if best.sizes[slot] else floor
                _scan(item, slot, columns, counts, scoring, guess, best, top, max(least_pair, _bar(top)))
                if guess and best.sizes[slot] < last:
                    best.sizes[slot] = 0
                    _scan(item, slot, columns, counts, scoring, 0.0, best, top, LOW)
                reached = SAFETY * best.scores[slot, 0] if best.sizes[slot] == last else 0.0
                floor = min(reached, RISE * floor) if floor else reached
                for column in range(0 if kept else len(counts)):
                    counts[column] = 0
            continue
        for user in users:
            for column in columns.indices[columns.indptr[user] : columns.indptr[user + 1]]:
                both = np.int64(counts[column])
                counts[column] = 0
                if both and columns.items[column] != item:
                    _offer(item, slot, columns, np.int64(column), both, scoring, 0.0, best)
                    if both >= least_pair:
                        _offer_pair(item, columns.items[column], both, top)


@step
def _have_one_audience(plays: Rows, item: int, other: int) -> bool:
    """As the many items that only a bot plays do. They have the same counts."""
    first, second, size = plays.indptr[item], plays.indptr[other], plays.indptr[item + 1] - plays.indptr[item]
    same = size == plays.indptr[other + 1] - second
    while same and size:
        size -= 1
        same = plays.indices[first + size] == plays.indices[second + size]
    return same


@inlined
def _bar(top: Heaps) -> int:
    return int(top.scores[0, 0]) if top.sizes[0] == top.scores.shape[1] else 1


@step
def _scan(
    item: int,
    slot: int,
    columns: Columns,
    counts: np.ndarray,
    scoring: Scoring,
    floor: float,
    best: Heaps,
    top: Heaps,
    need_pair: int,
) -> None:
    """Offer the counters to the item's list, and those of at least `need_pair` to the top pairs.

    Every order prefers more co-plays and a rarer neighbour. So once a count is refused, no later column with that
    count or less can be kept, and one vector comparison passes over many of them.
    """
    need, first, end = scoring.min_coplays, 0, len(columns.items)
    while first < end:
        # A limit too large for the counters' type wraps to a smaller one, which is only slower.
        limit = min(need, need_pair) - 1
        while first + MASK_BITS < end and not over(counts, first, limit):
            first += MASK_BITS
        passed = over(counts, first, limit)
        while passed:
            column = first + lowest_bit(passed)
            passed &= passed - 1
            both, other = np.int64(counts[column]), columns.items[column]
            if other != item:
                if both >= need and not _offer(item, slot, columns, column, both, scoring, floor, best):
                    need = int(both) + 1
                if both >= need_pair:
                    _offer_pair(item, other, both, top)
        first += MASK_BITS


@inlined
def _offer(
    item: int, slot: int, columns: Columns, column: int, both: int, scoring: Scoring, floor: float, best: Heaps
) -> bool:
    score = score_of(item, columns, column, both, scoring)
    return score >= floor and push(best, slot, score, tie_of(columns, column, both))


@step
def _offer_pair(item: int, other: int, both: int, top: Heaps) -> None:
    if item < other:
        push(top, 0, float(both), ((LOW - item) << 32) | (LOW - other))
