"""Variants of the square counts, all from one walk.

A co-rater's tally has four groups of four lanes. Three hold the agreement counts, with each shared item j weighted by
1, degree(j)^-½ and 1/degree(j). The last holds the second weight by how many levels apart the two grades of j are.
"""

from typing import NamedTuple

import numpy as np

from tastegraph.kernels.grades import LEVEL, LOVE
from tastegraph.kernels.jit import in_threads, step
from tastegraph.kernels.lanes import LANES, aligned, load, plus_product, spread, store
from tastegraph.kernels.squares import Asked, Raters, clear, cost, raters_of, reaches_a_target

PLAIN, ROOT, INVERSE, POWERS, NEAREST, SEEN, FINE, ARTIST, ALBUM, WIDTH = 0, 8, 16, 24, 40, 42, 44, 60, 68, 76
"""Where each group of columns starts. In the first three and the last two, a column is a configuration."""
ONE, ZERO = np.float32(1), np.float32(0)


def _lanes_of(own: int, other: int) -> np.ndarray:
    agreement = 2 * (own & LOVE) + (other & LOVE)
    return np.isin(np.arange(LANES), [agreement, 4 + agreement, 8 + agreement, 12 + abs(LEVEL[own] - LEVEL[other])])


CHOSEN = np.array([_lanes_of(*grades) for grades in np.ndindex(4, 4)], np.float32)
"""The lanes that a path adds to, by the two grades of its item j."""
POWER = np.float32(np.repeat([0, 1, 2, 1], 4) == np.arange(3)[:, None])
"""The lanes that take each power of j's weight."""


class Items(NamedTuple):
    """By item: degree^-½, and the numbers of its artist and album (-1 for none)."""

    weights: np.ndarray
    artists: np.ndarray
    albums: np.ndarray


def count(asked: Asked, co: Raters, items: Items, sums: np.ndarray, threads: int) -> None:
    """Add the paths through `co` to `sums`, which has `WIDTH` columns for each target."""
    scales, grouped = np.maximum(co.degrees, 1) ** np.float32(-0.5), max(items.artists.max(), items.albums.max()) >= 0

    def work(low: int, high: int) -> None:
        tally = aligned((LANES * len(scales),))
        tally[:] = 0
        _count(asked, co, items.weights, scales, tally, sums, low, high)
        if grouped:
            marks = np.zeros(len(scales), np.int8)
            _count_within(asked, co, items.artists, marks, sums, ARTIST, low, high)
            _count_within(asked, co, items.albums, marks, sums, ALBUM, low, high)

    in_threads(work, cost(asked), threads)


@step
def _count(
    asked: Asked,
    co: Raters,
    weights: np.ndarray,
    scales: np.ndarray,
    tally: np.ndarray,
    sums: np.ndarray,
    low: int,
    high: int,
) -> None:
    history, targets = asked.history, asked.targets
    for user in range(low, high):
        if not reaches_a_target(targets, user, co):
            continue
        first, last, me, paths = history.indptr[user], history.indptr[user + 1], asked.first + user - co.first, 0
        for at in range(first, last):
            item = history.indices[at]
            paths += _tally(tally, raters_of(co, item), int(history.values[at]), weights[item], ONE)
        own = np.float32(max(last - first, 1) ** -0.5)
        for at in range(targets.indptr[user], targets.indptr[user + 1]):
            item, grade = targets.indices[at], int(targets.values[at])
            if grade >= 0:  # the pair's own edge takes no part
                _tally(tally, raters_of(co, item), grade, weights[item], -ONE)
            for code in raters_of(co, item):
                rater = np.int64(code >> 2)
                if rater != me:
                    sums[at, SEEN + (code & LOVE)] += ONE
                    _add(tally[LANES * rater : LANES * rater + LANES], code & 3, scales[rater], own, sums[at])
            if grade >= 0:
                _tally(tally, raters_of(co, item), grade, weights[item], ONE)
        clear(tally, LANES, history.indices[first:last], co, paths)


@step
def _tally(tally: np.ndarray, codes: np.ndarray, grade: int, weight: np.float32, sign: np.float32) -> int:
    """Each path is one vector addition."""
    scale = plus_product(
        load(POWER, 0), spread(weight), plus_product(load(POWER, LANES), spread(weight), load(POWER, 2 * LANES))
    )
    signed, own = plus_product(spread(ZERO), spread(sign), scale), 4 * grade * LANES
    for code in codes:
        rater = np.int64(code >> 2) * LANES
        store(tally, rater, plus_product(load(tally, rater), signed, load(CHOSEN, own + np.int64(code & 3) * LANES)))
    return len(codes)


@step
def _add(lanes: np.ndarray, grade: int, scale: np.float32, own: np.float32, sums: np.ndarray) -> None:
    """One rater's part. `scale` and `own` are degree^-½ of the rater and of the user."""
    shared = lanes[0] + lanes[1] + lanes[2] + lanes[3]
    if shared == 0:
        return
    love, fine = sums[np.int64(grade & LOVE) :], sums[FINE + LEVEL[grade] :]
    for lane in range(4):
        love[PLAIN + 2 * lane] += lanes[lane]
        love[ROOT + 2 * lane] += lanes[4 + lane] * scale
        love[INVERSE + 2 * lane] += lanes[8 + lane] * scale * scale
        fine[4 * lane] += lanes[12 + lane] * scale
    cosine, loved = shared * scale * own, lanes[3] * scale * own
    weighted = (lanes[4] + lanes[5] + lanes[6] + lanes[7]) * scale * own
    agreed = (lanes[4] - lanes[5] - lanes[6] + lanes[7]) * scale * own
    close = max(lanes[12] + np.float32(0.3) * lanes[13] - lanes[14] - lanes[15], ZERO) * scale * own
    cosine2, weighted2 = cosine * cosine, weighted * weighted
    love[POWERS] += cosine2
    love[POWERS + 2] += cosine2 * cosine2
    love[POWERS + 4] += weighted2
    love[POWERS + 6] += weighted2 * weighted2
    love[POWERS + 8] += agreed * abs(agreed)
    love[POWERS + 10] += loved * loved * loved
    love[POWERS + 12] += close * close
    love[POWERS + 14] += ONE
    love[NEAREST] = max(love[NEAREST], weighted)


@step
def _count_within(
    asked: Asked, co: Raters, groups: np.ndarray, marks: np.ndarray, sums: np.ndarray, start: int, low: int, high: int
) -> None:
    """The plain counts of the squares whose item j is in the target's group."""
    history, targets = asked.history, asked.targets
    for user in range(low, high):
        me = asked.first + user - co.first
        for at in range(targets.indptr[user], targets.indptr[user + 1]):
            target, marked = targets.indices[at], False
            for own in range(history.indptr[user], history.indptr[user + 1] if groups[target] >= 0 else 0):
                item = history.indices[own]
                if groups[item] != groups[target] or item == target:
                    continue
                if not marked:
                    for code in raters_of(co, target):
                        marks[code >> 2] = (1 + (code & LOVE)) * (np.int64(code >> 2) != me)
                    marked = True
                side = start + 4 * (int(history.values[own]) & LOVE) - 1
                for code in raters_of(co, item):
                    if marks[code >> 2]:
                        sums[at, side + 2 * np.int64(code & LOVE) + marks[code >> 2]] += ONE
            if marked:
                for code in raters_of(co, target):
                    marks[code >> 2] = 0
