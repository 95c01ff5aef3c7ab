"""An item's best neighbours from counters of one byte: they are queued by count, and the queues are merged."""

from typing import NamedTuple

import numpy as np

from tastegraph.kernels.heap import Heaps, insert
from tastegraph.kernels.jit import step
from tastegraph.kernels.lanes import LANES, MASK_BITS, aligned, load, lowest_bit, over, spread, store
from tastegraph.kernels.prefetch import prefetch
from tastegraph.kernels.scoring import REFUSED, Columns, Scoring, score_of, tie_of

NARROW = 2**8
STRETCH = NARROW * MASK_BITS


class Queues(NamedTuple):
    """Room for a row of `columns` for each count under `NARROW`, and for merging them.

    `lines` holds copies of a stretch's counters that may be queued, and `firsts` the column at which each line starts.
    """

    columns: np.ndarray
    ends: np.ndarray
    heads: np.ndarray
    counts: np.ndarray
    scores: np.ndarray
    firsts: np.ndarray
    lines: np.ndarray


def empty_queues(top: int) -> Queues:
    ends, heads, counts, firsts = np.zeros((4, NARROW), np.int64)
    columns, lines = np.empty((NARROW, top + MASK_BITS), np.uint32), aligned((STRETCH // 4,), np.uint32)
    return Queues(columns, ends, heads, counts, np.zeros(NARROW), firsts, lines)


@step
def gather(columns: Columns, counts: np.ndarray, least: int, wanted: int, queues: Queues, clearing: bool) -> None:
    """Queue the columns by their counts, but for those that `wanted` earlier columns match or beat.

    The counters are bytes. A stretch of them is sifted with no branch on what it holds, and cleared in the same pass.
    """
    sizes, need, held, end = queues.ends, min(least, NARROW), 0, len(columns.items)
    sizes[:] = 0
    words, lines = counts.view(np.uint32), queues.lines.view(np.uint8)
    for start in range(0, end, STRETCH):
        stop, found = min(start + STRETCH, end), 0
        for first in range(start, stop, MASK_BITS):
            queues.firsts[np.uint64(found)] = first
            passed = over(counts, first, need - 1)
            store(queues.lines, found * LANES, load(words, first >> 2))
            if clearing:
                store(words, first >> 2, spread(np.uint32(0)))
            found += passed != 0
        for at in range(found):
            first = queues.firsts[at]
            passed = over(lines, at * MASK_BITS, need - 1)
            while passed:
                bit = lowest_bit(passed)
                passed &= passed - 1
                column, both = first + bit, lines[np.uint64(at * MASK_BITS + bit)]
                queues.columns[both, np.uint64(sizes[both])] = column
                sizes[both] += 1
                held += 1
                prefetch(columns.listeners, column)
                prefetch(columns.rarity, column)
            while held >= wanted:
                held, need = held - sizes[need], need + 1


@step
def merge(item: int, slot: int, columns: Columns, scoring: Scoring, queues: Queues, best: Heaps) -> None:
    """Fill an empty list, best first. Each queue is in order already, so only its head is ever scored."""
    heads, counts, scores, used = queues.heads, queues.counts, queues.scores, 0
    for both in range(1, scoring.listeners[item] + 1):
        if queues.ends[both]:
            heads[used], counts[used] = 0, both
            scores[used] = score_of(item, columns, queues.columns[both, 0], both, scoring)
            used += 1
    while used and best.sizes[slot] < best.scores.shape[1]:
        first, score = 0, scores[0]
        for queue in range(1, used):
            first, score = queue if scores[queue] >= score else first, max(score, scores[queue])
        if score == REFUSED:
            break
        both, column = counts[first], queues.columns[counts[first], heads[first]]
        if columns.listeners[column] != scoring.listeners[item] or columns.items[column] != item:
            insert(best, slot, score, tie_of(columns, column, both))
        heads[first] += 1
        if heads[first] < queues.ends[both]:
            scores[first] = score_of(item, columns, queues.columns[both, heads[first]], both, scoring)
        else:
            scores[first] = REFUSED
