"""Products of two sparse tables: each of a user's voters passes its weight to the items in its row of a table.

The voters are the user's own items, similar listeners, friends or artists. All costs are those of the paths walked.
"""

import numpy as np

from tastegraph.kernels.jit import in_threads, kernel
from tastegraph.kernels.lists import Lists, Rules, bar, offer, offer_reason
from tastegraph.kernels.prefetch import rows_ahead
from tastegraph.kernels.sparse import Rows

LONGEST_ROW = 10_000
"""A voter passes its weight to this many items at most, so that a bot is no costly neighbour."""


def rank(voters: Rows, table: Rows, history: Rows, rules: Rules, lists: Lists, threads: int) -> None:
    """Fill `lists` with the unheard items that have the largest positive sums."""
    in_threads(lambda low, high: _rank(voters, table, history, rules, lists, low, high), voters.indptr, threads)


def explain(voters: Rows, table: Rows, lists: Lists, threads: int) -> None:
    """Give each listed item the voters that add most to it."""
    if lists.because.size:
        in_threads(lambda low, high: _explain(voters, table, lists, low, high), voters.indptr, threads)


def sums(voters: Rows, weights: np.ndarray, table: Rows, targets: Rows, width: int, threads: int) -> np.ndarray:
    """For each target (column), rows of sums over its voters, where v is the table's value and w the voter's:

    the number of voters, Σ w·v, the largest w·v, Σ (w·v)², and then Σ x and Σ x·v for each column x of `weights`.
    """
    out = np.zeros((len(targets.indices), 4 + 2 * weights.shape[1]), np.float32)
    in_threads(lambda low, high: _sums(voters, weights, table, targets, width, out, low, high), voters.indptr, threads)
    return out.T


def likeness(history: Rows, traits: Rows, targets: Rows, threads: int) -> np.ndarray:
    """For each target, the dot product of its traits with the weighted sum of the traits of the user's items.

    A second row has that sum's length, for each target's user.
    """
    out, width = np.zeros((2, len(targets.indices)), np.float32), int(traits.indices.max(initial=0)) + 1
    in_threads(lambda low, high: _likeness(history, traits, targets, width, out, low, high), targets.indptr, threads)
    return out


@kernel
def _rank(voters: Rows, table: Rows, history: Rows, rules: Rules, lists: Lists, low: int, high: int) -> None:
    scores, touched = np.zeros(len(rules.allowed)), np.empty(len(rules.allowed) + 1, np.uint32)
    for user in range(low, high):
        count = 0
        for entry in range(voters.indptr[user], voters.indptr[user + 1]):
            rows_ahead(table.indptr, table.indices, table.values, voters.indices, entry)
            first, weight = table.indptr[voters.indices[entry]], np.float64(voters.values[entry])
            last = min(table.indptr[voters.indices[entry] + 1], first + LONGEST_ROW)
            for at in range(np.uint64(first), np.uint64(last if weight > 0 else first)):
                other, vote = np.uint32(table.indices[at]), weight * table.values[at]
                touched[count] = other
                count += (scores[other] == 0) & (vote > 0)
                scores[other] += vote
        for item in history.indices[history.indptr[user] : history.indptr[user + 1]]:
            scores[item] = 0
        need = 0.0
        for other in touched[:count]:
            if scores[other] >= need and scores[other] > 0 and rules.allowed[other]:
                offer(lists, user, np.int32(other), scores[other], rules)
                need = bar(lists, user)
            scores[other] = 0


@kernel
def _explain(voters: Rows, table: Rows, lists: Lists, low: int, high: int) -> None:
    place_of, strengths = np.full(len(table.indptr), -1, np.int32), np.empty(lists.because.shape[1:])
    for user in range(low, high):
        listed = lists.items[user, : lists.sizes[user]]
        for place in range(len(listed)):
            place_of[listed[place]] = place
        strengths[:] = 0
        for entry in range(voters.indptr[user], voters.indptr[user + 1]):
            rows_ahead(table.indptr, table.indices, table.values, voters.indices, entry)
            item, weight = voters.indices[entry], np.float64(voters.values[entry])
            for at in range(np.uint64(table.indptr[item]), np.uint64(table.indptr[item + 1])):
                place = place_of[np.uint32(table.indices[at])]
                if place >= 0 and weight > 0:
                    offer_reason(lists.because[user, place], strengths[place], item, weight * table.values[at])
        for item in listed:
            place_of[item] = -1


@kernel
def _sums(
    voters: Rows, weights: np.ndarray, table: Rows, targets: Rows, width: int, out: np.ndarray, low: int, high: int
) -> None:
    place_of, hits, lanes = np.zeros(width, np.int32), np.empty(LONGEST_ROW + 1, np.uint64), weights.shape[1]
    for user in range(low, high):
        before = targets.indptr[user] - 1
        for at in range(before + 1, targets.indptr[user + 1]):
            place_of[targets.indices[at]] = at - before
        for entry in range(voters.indptr[user], voters.indptr[user + 1]):
            rows_ahead(table.indptr, table.indices, table.values, voters.indices, entry)
            first, count, more = table.indptr[voters.indices[entry]], 0, weights[entry]
            last = min(table.indptr[voters.indices[entry] + 1], first + LONGEST_ROW)
            for at in range(np.uint64(first), np.uint64(last)):
                hits[count] = at
                count += place_of[np.uint32(table.indices[at])] > 0
            for hit in hits[:count]:
                row, value = np.uint64(before + place_of[np.uint32(table.indices[hit])]), table.values[hit]
                vote = voters.values[entry] * value
                out[row, 0] += np.float32(1)
                out[row, 1] += vote
                out[row, 2] = max(out[row, 2], vote)
                out[row, 3] += vote * vote
                for lane in range(lanes):
                    out[row, 4 + 2 * lane] += more[lane]
                    out[row, 5 + 2 * lane] += more[lane] * value
        for item in targets.indices[before + 1 : targets.indptr[user + 1]]:
            place_of[item] = 0


@kernel
def _likeness(history: Rows, traits: Rows, targets: Rows, width: int, out: np.ndarray, low: int, high: int) -> None:
    profile = np.zeros(width, np.float32)
    for user in range(low, high):
        own = range(history.indptr[user], history.indptr[user + 1])
        first, last = targets.indptr[user], targets.indptr[user + 1]
        for entry in own:
            for at in range(traits.indptr[history.indices[entry]], traits.indptr[history.indices[entry] + 1]):
                profile[traits.indices[at]] += history.values[entry] * traits.values[at]
        for target in range(first, last):
            for at in range(traits.indptr[targets.indices[target]], traits.indptr[targets.indices[target] + 1]):
                out[0, target] += profile[traits.indices[at]] * traits.values[at]
        length = 0.0
        for entry in own:
            for at in range(traits.indptr[history.indices[entry]], traits.indptr[history.indices[entry] + 1]):
                length += profile[traits.indices[at]] ** 2
                profile[traits.indices[at]] = 0
        out[1, first:last] = np.sqrt(length)
