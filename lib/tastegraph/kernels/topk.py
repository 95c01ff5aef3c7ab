"""Exact top items by the dot product of factors, without scoring every item.

Users are whitened by W and items transformed by W⁻ᵀ, which keeps every score and makes |x|·|y| a tight bound on it.
Items are taken in tiles by falling norm, and a user drops out once the bound is under their list's worst score.
SGEMM only screens: an item that may enter a list is scored again in float64, so lists do not depend on the tiling.
"""

from typing import NamedTuple

import numpy as np

from tastegraph.kernels.als import gram, whitening
from tastegraph.kernels.jit import in_threads, vector_kernel, vector_step
from tastegraph.kernels.lists import Lists, Rules, bar, has_heard, offer
from tastegraph.kernels.sparse import Rows

USERS_A_TILE, ITEMS_A_TILE, STRIDE = 256, 256, 32
SLACK = 1e-4
"""More than float32's error in a screening score, relative to |x|·|y|."""


class Screen(NamedTuple):
    """The allowed items by falling norm, with their transformed factors in tiles of shape (rank, items)."""

    items: np.ndarray
    tiles: np.ndarray
    norms: np.ndarray
    forward: np.ndarray


def tiles_shape(allowed: np.ndarray, rank: int) -> tuple[int, int, int]:
    return -(-int(allowed.sum()) // ITEMS_A_TILE), rank, ITEMS_A_TILE


def screen(items: np.ndarray, allowed: np.ndarray, some_users: np.ndarray, tiles: np.ndarray) -> Screen:
    """Prepare the items' factors in `tiles`. The sample of users affects speed only."""
    spread = gram(some_users)
    forward, inverse = whitening(spread, 1e-3 * np.trace(spread) / len(spread) + 1e-12)
    numbers = np.flatnonzero(allowed).astype(np.int32)
    norms = np.zeros(len(numbers))
    for start in range(0, len(numbers), 4096):
        norms[start : start + 4096] = np.linalg.norm(items[numbers[start : start + 4096]] @ inverse.T, axis=1)
    order = np.argsort(-norms)
    numbers = numbers[order]
    for tile, start in zip(tiles, range(0, len(numbers), ITEMS_A_TILE), strict=True):
        piece = inverse @ items[numbers[start : start + ITEMS_A_TILE]].T
        tile[:, : piece.shape[1]], tile[:, piece.shape[1] :] = piece, 0
    return Screen(numbers, tiles, norms[order][::ITEMS_A_TILE].copy(), forward)


def rank(
    users: np.ndarray, items: np.ndarray, screened: Screen, history: Rows, rules: Rules, lists: Lists, threads: int
) -> None:
    """Fill `lists`. A user whose factors are all zero has no ranking, and keeps an empty list."""
    whitened = (users @ screened.forward).astype(np.float32)
    norms = np.linalg.norm(whitened.astype(np.float64), axis=1)

    def work(low: int, high: int) -> None:
        _rank(users, items, whitened, norms, screened, history, rules, lists, low, high)

    in_threads(work, np.arange(len(users) + 1), threads)


@vector_kernel
def _rank(
    users: np.ndarray,
    items: np.ndarray,
    whitened: np.ndarray,
    norms: np.ndarray,
    screened: Screen,
    history: Rows,
    rules: Rules,
    lists: Lists,
    low: int,
    high: int,
) -> None:
    left = np.empty((USERS_A_TILE, users.shape[1]), np.float32)
    scores = np.empty((USERS_A_TILE, ITEMS_A_TILE), np.float32)
    active, count = np.arange(low, high), high - low
    for tile in range(len(screened.tiles)):
        before, count = count, 0
        for user in active[:before]:
            if norms[user] > 0 and norms[user] * screened.norms[tile] * (1 + SLACK) >= bar(lists, user):
                active[count] = user
                count += 1
        if count == 0:
            break
        numbers = screened.items[tile * ITEMS_A_TILE : (tile + 1) * ITEMS_A_TILE]
        for first in range(0, count, USERS_A_TILE):
            size = min(USERS_A_TILE, count - first)
            for row in range(size):
                for f in range(left.shape[1]):
                    left[row, f] = whitened[active[first + row], f]
            np.dot(left[:size], screened.tiles[tile], scores[:size])
            for row in range(size):
                user = active[first + row]
                slack = SLACK * norms[user] * screened.norms[tile]
                _sift(scores[row], slack, numbers, user, users, items, history, rules, lists)


@vector_step
def _sift(
    scores: np.ndarray,
    slack: float,
    numbers: np.ndarray,
    user: int,
    users: np.ndarray,
    items: np.ndarray,
    history: Rows,
    rules: Rules,
    lists: Lists,
) -> None:
    """Offer the items whose screening scores come within `slack` of the list."""
    need = np.float32(bar(lists, user) - slack)
    if not _reaches(scores, need):
        return
    for first in range(0, len(numbers), STRIDE):
        if _reaches(scores[first : first + STRIDE], need):
            for at in range(first, min(first + STRIDE, len(numbers))):
                if scores[at] >= need and not has_heard(history, user, numbers[at]):
                    offer(lists, user, numbers[at], _exact(users[user], items[numbers[at]]), rules)
                    need = np.float32(bar(lists, user) - slack)


@vector_step
def _reaches(scores: np.ndarray, need: np.float32) -> bool:
    found = False
    for at in range(len(scores)):
        found |= scores[at] >= need
    return found


@vector_step
def _exact(x: np.ndarray, y: np.ndarray) -> float:
    total = 0.0
    for f in range(len(x)):
        total += np.float64(x[f]) * np.float64(y[f])
    return total
