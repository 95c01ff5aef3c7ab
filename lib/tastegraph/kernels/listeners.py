"""Each user's most similar listeners, at a bounded cost for each user.

Similarity is the cosine of two users' sets of items, with each item weighted by its rarity. Candidates are found
through the user's rarest items, until a budget of paths is spent. The best candidates are then scored exactly.
"""

from typing import NamedTuple

import numpy as np

from tastegraph.kernels.heap import Heaps, empty_heaps, push, sort_best_first
from tastegraph.kernels.jit import in_threads, kernel, step
from tastegraph.kernels.prefetch import rows_ahead
from tastegraph.kernels.sparse import Rows, offsets
from tastegraph.kernels.votes import LONGEST_ROW

CANDIDATES = 10
"""How many candidates are scored exactly for each place in a list."""


class Everyone(NamedTuple):
    """All plays by user and by item, each item's squared weight, and 1 over the length of each user's vector."""

    by_user: Rows
    by_item: Rows
    weights: np.ndarray
    scales: np.ndarray


class Restrictions(NamedTuple):
    """Arrays of bool: two by user number, and one by item number."""

    is_minor: np.ndarray
    """A minor is paired only with other minors."""
    is_private: np.ndarray
    """A private user has a list, and is in none."""
    is_blocked: np.ndarray
    """A blocked item counts towards similarity, and is not named as shared."""


def everyone(by_user: Rows, by_item: Rows, users: int) -> Everyone:
    weights = (np.log1p(users / np.maximum(np.diff(by_item.indptr), 1)) ** 2).astype(np.float32)
    return Everyone(by_user, by_item, weights, _scales(by_user, weights))


@kernel
def _scales(by_user: Rows, weights: np.ndarray) -> np.ndarray:
    scales = np.zeros(len(by_user.indptr) - 1)
    for user in range(len(scales)):
        for at in range(by_user.indptr[user], by_user.indptr[user + 1]):
            scales[user] += weights[by_user.indices[at]] * (by_user.values[at] > 0)
        scales[user] = scales[user] ** -0.5 if scales[user] else 0
    return scales


def nearest(
    plays: Everyone,
    first: int,
    known: Rows,
    restrictions: Restrictions,
    top: int,
    paths: int,
    shared: int,
    threads: int,
) -> tuple[Heaps, np.ndarray]:
    """Sorted lists, and their rarest shared items, for the users from `first`. `known` lists whom to leave out.

    A list's `ties` are its users' numbers, negated.
    """
    best, items = empty_heaps(known.height, top), np.full((known.height, top, shared), -1, np.int32)

    def work(low: int, high: int) -> None:
        _nearest(plays, first, known, restrictions, paths, empty_heaps(1, CANDIDATES * top), best, items, low, high)

    in_threads(work, np.arange(known.height + 1), threads)
    return best, items


@kernel
def _nearest(
    plays: Everyone,
    first: int,
    known: Rows,
    restrictions: Restrictions,
    paths: int,
    candidates: Heaps,
    best: Heaps,
    shared: np.ndarray,
    low: int,
    high: int,
) -> None:
    tally, own = np.zeros(len(plays.scales), np.float32), np.zeros(len(plays.weights), np.float32)
    touched = np.empty(min(paths, len(tally)) + 1, np.uint32)
    is_minor, is_private, is_blocked = restrictions
    has_restricted_users = is_minor.any() or is_private.any()
    for row in range(low, high):
        user = first + row
        count = _spread(plays, user, paths, tally, touched, own)
        tally[user], candidates.sizes[0] = 0, 0
        for other in known.indices[known.indptr[row] : known.indptr[row + 1]]:
            tally[other] = 0
        for candidate in touched[: count if has_restricted_users else 0]:
            if is_private[candidate] or is_minor[candidate] != is_minor[user]:
                tally[candidate] = 0
        _keep_best(plays.scales, tally, touched[:count], candidates, 0)
        for tie in candidates.ties[0, : candidates.sizes[0]]:
            overlap = _overlap(plays.by_user, -tie, own, is_blocked, shared[row, 0, :0])
            cosine = overlap * (plays.scales[user] * plays.scales[-tie])
            push(best, row, min(cosine, 1.0), tie)
        sort_best_first(best, row, row + 1)
        for place in range(best.sizes[row]):
            _overlap(plays.by_user, -best.ties[row, place], own, is_blocked, shared[row, place])
        for item in plays.by_user.indices[plays.by_user.indptr[user] : plays.by_user.indptr[user + 1]]:
            own[item] = 0


def closest(plays: Everyone, users: np.ndarray, top: int, paths: int, threads: int) -> Rows:
    """The search's `top` candidates for each of `users`, in no order. Their values are left at 1."""
    best = empty_heaps(len(users), top)
    in_threads(lambda low, high: _closest(plays, users, paths, best, low, high), np.arange(len(users) + 1), threads)
    others = -best.ties[np.arange(top) < best.sizes[:, None]]
    return Rows(offsets(best.sizes), others.astype(np.int32), np.ones(len(others), np.float32))


@kernel
def _closest(plays: Everyone, users: np.ndarray, paths: int, best: Heaps, low: int, high: int) -> None:
    tally, own = np.zeros(len(plays.scales), np.float32), np.zeros(len(plays.weights), np.float32)
    touched = np.empty(min(paths, len(tally)) + 1, np.uint32)
    for row in range(low, high):
        count = _spread(plays, users[row], paths, tally, touched, own)
        tally[users[row]] = 0
        _keep_best(plays.scales, tally, touched[:count], best, row)


@step
def _keep_best(scales: np.ndarray, tally: np.ndarray, touched: np.ndarray, best: Heaps, row: int) -> None:
    """Offer the touched users to a heap, and zero their tallies."""
    bar = 0.0
    for other in touched:
        score, tally[other] = tally[other] * scales[other], 0
        if score > 0 and score >= bar:
            push(best, row, score, -np.int64(other))
            bar = best.scores[row, 0] if best.sizes[row] == best.scores.shape[1] else 0.0


@step
def _spread(plays: Everyone, user: int, paths: int, tally: np.ndarray, touched: np.ndarray, own: np.ndarray) -> int:
    """Mark the user's items in `own`, and tally their listeners, rarest item first. Returns how many were touched."""
    by_user, by_item, count = plays.by_user, plays.by_item, 0
    for at in range(by_user.indptr[user + 1] - 1, by_user.indptr[user] - 1, -1):
        if by_user.values[at] > 0:
            item = by_user.indices[at]
            own[item] = weight = plays.weights[item]
            start, size = by_item.indptr[item], by_item.indptr[item + 1] - by_item.indptr[item]
            if size > paths:  # a window that moves with the user, so that nobody is everyone's candidate
                start, size = start + (size - paths) * user // len(tally), paths
            paths -= size * (size > 1)
            for other in by_item.indices[start : start + size]:
                touched[count] = other
                count += tally[np.uint32(other)] == 0
                tally[np.uint32(other)] += weight
    return count


@step
def _overlap(by_user: Rows, other: int, own: np.ndarray, is_blocked: np.ndarray, shared: np.ndarray) -> float:
    """The weight of the marked items that `other` plays too. The rarest of them go to `shared`."""
    total, found = 0.0, 0
    for at in range(by_user.indptr[other + 1] - 1, by_user.indptr[other] - 1, -1):
        weight = own[np.uint32(by_user.indices[at])] * (by_user.values[at] > 0)
        total += weight
        if found < len(shared) and weight > 0 and not is_blocked[by_user.indices[at]]:
            shared[found] = by_user.indices[at]
            found += 1
    return total


@kernel
def agreements(plays: Everyone, loved: np.ndarray, users: np.ndarray, others: Rows) -> np.ndarray:
    """For each of `users` and each listener in their row of `others`: the items that both have heard, counted by
    2·(the user loves it) + (the other loves it), and then the weight of those that both play.
    """
    by_user, found = plays.by_user, np.zeros((len(others.indices), 5), np.float32)
    mine, hits = np.zeros(len(plays.weights), np.int32), np.empty(LONGEST_ROW + 1, np.uint64)
    for row, user in enumerate(users):
        before = by_user.indptr[user] - 1
        for at in range(before + 1, by_user.indptr[user + 1]):
            mine[by_user.indices[at]] = at - before
        for entry in range(others.indptr[row], others.indptr[row + 1]):
            rows_ahead(by_user.indptr, by_user.indices, loved, others.indices, entry)
            rows_ahead(by_user.indptr, by_user.values, by_user.values, others.indices, entry)
            first, count = by_user.indptr[others.indices[entry]], 0
            last = min(by_user.indptr[others.indices[entry] + 1], first + LONGEST_ROW)
            for at in range(np.uint64(first), np.uint64(last)):
                hits[count] = at
                count += mine[np.uint32(by_user.indices[at])] > 0
            for hit in hits[:count]:
                own = before + mine[by_user.indices[hit]]
                found[entry, 2 * int(loved[own]) + int(loved[hit])] += 1
                found[entry, 4] += plays.weights[by_user.indices[hit]] * by_user.values[hit] * by_user.values[own]
        for item in by_user.indices[before + 1 : by_user.indptr[user + 1]]:
            mine[item] = 0
    return found
