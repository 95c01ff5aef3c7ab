"""What a user's friends play and the user has not heard, filtered and ordered by the user's genres."""

from typing import NamedTuple

import numpy as np

from tastegraph.kernels.heap import Heaps, empty_heaps, push, sort_best_first
from tastegraph.kernels.jit import in_threads, kernel, step
from tastegraph.kernels.sparse import Rows

ITEM_BITS, FRIEND_BITS, NEVER = 25, 17, -1e18
LAST_ITEM, MOST_FRIENDS = 2**ITEM_BITS - 1, 2**FRIEND_BITS - 1


class Genres(NamedTuple):
    """Each item's genres with their shares, each genre's prior, and whether each item may be listed."""

    shares: Rows
    priors: np.ndarray
    allowed: np.ndarray


class Feeds(NamedTuple):
    """Row u holds `best.sizes[u]` items. `best.scores` are their times, or `NEVER`. An affinity may be NaN."""

    best: Heaps
    items: np.ndarray
    friends: np.ndarray
    affinities: np.ndarray


def feeds(
    plays: Rows, times: np.ndarray, genres: Genres, own: np.ndarray, friends: Rows, top: int, threads: int
) -> Feeds:
    """For users who have the rows `own` of `plays` (-1 for none). `times` is by entry of `plays`, or empty."""
    shape = friends.height, top
    found = Feeds(empty_heaps(*shape), np.zeros(shape, np.int32), np.zeros(shape, np.int64), np.zeros(shape))
    in_threads(lambda low, high: _feeds(plays, times, genres, own, friends, found, low, high), friends.indptr, threads)
    return found


@kernel
def _feeds(
    plays: Rows, times: np.ndarray, genres: Genres, own: np.ndarray, friends: Rows, found: Feeds, low: int, high: int
) -> None:
    width, best = len(genres.allowed), found.best
    counts, latest, touched = np.zeros(width, np.int32), np.full(width, NEVER), np.empty(width + 1, np.int32)
    profile = np.zeros(len(genres.priors))
    for row in range(low, high):
        size = 0
        for friend in friends.indices[friends.indptr[row] : friends.indptr[row + 1]]:
            for at in range(plays.indptr[friend], plays.indptr[friend + 1]):
                if plays.values[at] > 0:
                    item = touched[size] = plays.indices[at]
                    size += counts[item] == 0
                    counts[item] += 1
                    if len(times) and times[at] > latest[item]:
                        latest[item] = times[at]
        profile[:] = 0
        for at in range(plays.indptr[max(own[row], 0)], plays.indptr[own[row] + 1]):
            item = plays.indices[at]
            counts[item] = 0
            for share in range(genres.shares.indptr[item], genres.shares.indptr[item + 1]):
                profile[genres.shares.indices[share]] += np.float64(plays.values[at]) * genres.shares.values[share]
        total = profile.sum()
        for item in touched[:size]:
            affinity = _affinity(genres, profile, total, item) if total else 0.0
            if counts[item] and genres.allowed[item] and affinity >= 0:
                tie = (int(affinity * 1e6 + 0.5) << FRIEND_BITS | min(counts[item], MOST_FRIENDS)) << ITEM_BITS
                push(best, row, latest[item], tie | (LAST_ITEM - item))
        sort_best_first(best, row, row + 1)
        for place in range(best.sizes[row]):
            item = found.items[row, place] = LAST_ITEM - (best.ties[row, place] & LAST_ITEM)
            found.friends[row, place] = counts[item]
            found.affinities[row, place] = _affinity(genres, profile, total, item) if total else np.nan
        for item in touched[:size]:
            counts[item], latest[item] = 0, NEVER


@step
def _affinity(genres: Genres, profile: np.ndarray, total: float, item: int) -> float:
    """The user's posteriors summed by the item's shares, or -1 if none of them reaches its prior."""
    affinity, suits = 0.0, False
    for at in range(genres.shares.indptr[item], genres.shares.indptr[item + 1]):
        genre = genres.shares.indices[at]
        affinity += genres.shares.values[at] * profile[genre] / total
        suits |= profile[genre] / total >= genres.priors[genre] * (1 - 1e-6)
    return affinity if suits else -1.0
