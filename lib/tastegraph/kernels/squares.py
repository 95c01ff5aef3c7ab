"""Counting squares: paths u – j – v – i from a user to a target item, by love or hate on their three edges.

No path is listed. For one user, every co-rater's four agreement counts are tallied once, and then summed over each
target's raters. So a user costs the raters of their items plus the raters of their targets.

A square reads the same from its other end, with users and items exchanged. Then a target costs the items of its
raters, once for all its users, which is far less where popular items have many more raters than users have items.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tastegraph.kernels.grades import LOVE, STRONG
from tastegraph.kernels.jit import in_threads, inlined, step
from tastegraph.kernels.sparse import Rows, offsets, row_of_each, stack, transpose

MIRRORED = [0, 4, 2, 6, 1, 5, 3, 7]
"""Each configuration with its edges in the opposite order."""


class Raters(NamedTuple):
    """Some consecutive users' edges by item. A code is 4·(user − `first`) + grade. `degrees` is by user."""

    indptr: np.ndarray
    codes: np.ndarray
    first: int
    degrees: np.ndarray


class Asked(NamedTuple):
    """Users from number `first`, with graded edges and targets. A target's value is its own edge's grade, or -1."""

    first: int
    history: Rows
    targets: Rows


def raters(edges: list[Rows], first: int, limits: np.ndarray) -> Raters:
    """Transpose consecutive blocks of graded edges. Item i keeps the raters whose numbers are below `limits[i]`."""
    starts = first + offsets(np.array([rows.height for rows in edges]))
    free, codes = np.zeros(len(limits), np.int64), np.empty(0, np.uint32)
    for rows, start in zip(edges, starts, strict=False):
        _place(rows, start, first, limits, free, codes)
    indptr = offsets(free)
    free, codes = indptr[:-1].copy(), np.empty(indptr[-1], np.uint32)
    for rows, start in zip(edges, starts, strict=False):
        _place(rows, start, first, limits, free, codes)
    return Raters(indptr, codes, first, np.concatenate([np.diff(rows.indptr) for rows in edges]).astype(np.float32))


@step
def _place(rows: Rows, start: int, first: int, limits: np.ndarray, free: np.ndarray, codes: np.ndarray) -> None:
    """With no room for codes, this only counts them."""
    for row in range(len(rows.indptr) - 1):
        for at in range(rows.indptr[row], rows.indptr[row + 1]):
            item = rows.indices[at]
            if start + row < limits[item]:
                if len(codes):
                    codes[free[item]] = 4 * (start + row - first) + int(rows.values[at])
                free[item] += 1


def cost(asked: Asked) -> np.ndarray:
    """The running total of a rough cost for each user."""
    targets = np.diff(asked.targets.indptr)
    return offsets((np.diff(asked.history.indptr) + 2 * targets) * (targets > 0))


@inlined
def raters_of(co: Raters, item: int) -> np.ndarray:
    return co.codes[co.indptr[item] : co.indptr[item + 1]]


@inlined
def reaches_a_target(targets: Rows, user: int, co: Raters) -> bool:
    """Whether any of these co-raters has rated one. If not, no square runs through them."""
    raters = 0
    for item in targets.indices[targets.indptr[user] : targets.indptr[user + 1]]:
        raters += co.indptr[item + 1] - co.indptr[item]
    return raters > 0


@inlined
def clear(tally: np.ndarray, width: int, own: np.ndarray, co: Raters, paths: int) -> None:
    """Zero a tally of `width` numbers a co-rater: all of it, or along the user's paths if they are few."""
    if 4 * paths > len(co.degrees):
        for at in range(len(tally)):
            tally[at] = 0
    else:
        for item in own:
            for code in raters_of(co, item):
                for lane in range(width):
                    tally[np.uint64((code >> 2) * width + lane)] = 0


def count(asked: Asked, co: Raters, counts: np.ndarray, threads: int) -> None:
    """Add the squares through `co` to `counts`: a row for each target, column 4·s(u,j) + 2·s(v,j) + s(v,i)."""

    def work(low: int, high: int) -> None:
        _count(asked, co, np.zeros(4 * len(co.degrees), np.uint32), counts, low, high)

    in_threads(work, cost(asked), threads)


def is_cheaper_from_items(asked: Sequence[Asked], edges: Rows, degrees: np.ndarray) -> bool:
    """By the paths that each way walks. `edges` are everyone's, and `degrees` the items'."""
    wanted, sizes, from_users = np.zeros(len(degrees), bool), np.diff(edges.indptr), 0
    for _, history, targets in asked:
        wanted[targets.indices] = True
        from_users += degrees[targets.indices].sum() + np.diff(offsets(degrees[history.indices])[history.indptr]) @ (
            np.diff(targets.indptr) > 0
        )
    return 2 * (np.diff(offsets(wanted[edges.indices])[edges.indptr]) @ sizes) < from_users


def count_from_items(asked: Sequence[Asked], edges: Rows, items: int, threads: int) -> np.ndarray:
    """What `count` gives over all co-raters, for each of `asked` in turn. `edges` are everyone's."""
    by_item, targets = transpose(edges, items), stack([some.targets for some in asked])
    user = np.concatenate([some.first + row_of_each(some.targets.indptr) for some in asked]).astype(np.int32)
    order, ends = np.argsort(targets.indices, kind="stable"), offsets(np.bincount(targets.indices, minlength=items))
    mirrored, counts = (
        Asked(0, by_item, Rows(ends, user[order], targets.values[order])),
        np.zeros((len(user), 8), np.int64),
    )
    # Items are numbered by popularity, so the busy part of one long tally stays in cache.
    count(mirrored, raters([by_item], 0, np.full(edges.height, items)), counts, threads)
    return counts[np.argsort(order)][:, MIRRORED]


@step
def _count(asked: Asked, co: Raters, tally: np.ndarray, counts: np.ndarray, low: int, high: int) -> None:
    history, targets, weak = asked.history, asked.targets, ~np.uint32(STRONG)
    for user in range(low, high):
        if not reaches_a_target(targets, user, co):
            continue
        paths, me = 0, asked.first + user - co.first
        for at in range(history.indptr[user], history.indptr[user + 1]):
            side, codes = tally[2 * (int(history.values[at]) & LOVE) :], raters_of(co, history.indices[at])
            paths += len(codes)
            for code in codes:
                side[code & weak] += 1
        if paths == 0:
            continue
        if 0 <= me < len(co.degrees):
            tally[4 * me : 4 * me + 4] = 0
        for at in range(targets.indptr[user], targets.indptr[user + 1]):
            _add_up(tally, raters_of(co, targets.indices[at]), counts[at])
            if targets.values[at] >= 0:  # take back the paths that went through the target itself
                for code in raters_of(co, targets.indices[at]):
                    counts[at, 4 * (int(targets.values[at]) & LOVE) + 3 * (code & LOVE)] -= (code >> 2) != me
        clear(tally, 4, history.indices[history.indptr[user] : history.indptr[user + 1]], co, paths)


@step
def _add_up(tally: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> None:
    all0 = all1 = all2 = all3 = love0 = love1 = love2 = love3 = np.int64(0)
    for code in codes:
        at, mask = np.uint64(code & ~np.uint32(3)), -np.int64(code & LOVE)
        t0, t1 = np.int64(tally[at]), np.int64(tally[at + np.uint64(1)])
        t2, t3 = np.int64(tally[at + np.uint64(2)]), np.int64(tally[at + np.uint64(3)])
        all0, all1, all2, all3 = all0 + t0, all1 + t1, all2 + t2, all3 + t3
        love0, love1, love2, love3 = love0 + (t0 & mask), love1 + (t1 & mask), love2 + (t2 & mask), love3 + (t3 & mask)
    for agreement, (every, loved) in enumerate(((all0, love0), (all1, love1), (all2, love2), (all3, love3))):
        counts[2 * agreement] += every - loved
        counts[2 * agreement + 1] += loved
