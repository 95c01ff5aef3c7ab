"""Which of a user's own items an ALS score comes from.

Let Y hold the whitened factors of the user's n items, each times the root of its weight w. Item j then adds exactly
(1 + w_j)/√w_j·z_j to the score of target t, where

    z = Y(I + YᵀY)⁻¹t = (I + YYᵀ)⁻¹Yt.

The first form solves a system of size rank, the second of size n. Each user gets the smaller.
"""

import numpy as np

from tastegraph.kernels.jit import in_threads, inlined, step, vector_kernel, vector_step
from tastegraph.kernels.lanes import LANES, load, padded, plus_product, spread, store
from tastegraph.kernels.lists import Lists
from tastegraph.kernels.sparse import Rows

_padded = step(padded)


def explain(history: Rows, whitened: np.ndarray, lists: Lists, threads: int, least_squares: bool = True) -> None:
    """Fill `lists.because`. The values of `history` are weights. Without `least_squares`, item j adds w_j·(y_j·t)."""
    if not lists.because.size:
        return
    cost = history.indptr + 50 * np.arange(len(history.indptr))
    in_threads(lambda low, high: _explain(history, whitened, least_squares, lists, low, high), cost, threads)


@vector_kernel
def _explain(history: Rows, whitened: np.ndarray, least_squares: bool, lists: Lists, low: int, high: int) -> None:
    width = _padded(lists.items.shape[1])
    strengths, rows = np.empty(width, np.float32), np.empty(width, np.int32)
    for user in range(low, high):
        first, last, size = history.indptr[user], history.indptr[user + 1], lists.sizes[user]
        own, weight = history.indices[first:last], history.values[first:last]
        if size == 0:
            continue
        if least_squares:
            shares = contributions(whitened, own, weight, lists.items[user, :size])
        else:
            shares = np.dot(_gather(whitened, own, len(own)), _gather(whitened, lists.items[user, :size], size).T)
            _scale(shares, weight)
        _keep_strongest(shares, own, lists.because[user, :size], strengths, rows)


@vector_step
def _keep_strongest(
    shares: np.ndarray, own: np.ndarray, because: np.ndarray, strengths: np.ndarray, rows: np.ndarray
) -> None:
    """Each pass takes the largest positive share out of every column."""
    for reason in range(min(because.shape[1], len(own))):
        strengths[:] = 0
        for j in range(len(own)):
            for place in range(shares.shape[1]):
                rows[place] = np.int32(j) if shares[j, place] > strengths[place] else rows[place]
                strengths[place] = max(strengths[place], shares[j, place])
        for place in range(len(because)):
            if strengths[place] > 0:
                because[place, reason], shares[rows[place], place] = own[rows[place]], 0


@vector_kernel
def contributions(whitened: np.ndarray, own: np.ndarray, weight: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """What each own item (row) adds to each target's score (column). Columns past the targets are padding."""
    count, rank, scales = len(own), whitened.shape[1], np.sqrt(weight)
    y, t = _gather(whitened, own, _padded(count)), _gather(whitened, targets, _padded(len(targets)))
    _scale(y, scales)
    if count < rank:
        shares = np.dot(y[:count], t.T)
        _solve_plus_identity(np.dot(y[:count], y.T), shares, np.empty(count, np.float32))
    else:
        solved = np.ascontiguousarray(t.T)
        _solve_plus_identity(np.dot(y.T, y), solved, np.empty(rank, np.float32))
        shares = np.dot(y[:count], solved)
    for j in range(count):
        scales[j] = (1 + weight[j]) / scales[j] if weight[j] > 0 else 0
    _scale(shares, scales)
    return shares


@vector_step
def _scale(rows: np.ndarray, scales: np.ndarray) -> None:
    for row, scale in enumerate(scales):
        for at in range(rows.shape[1]):
            rows[row, at] *= scale


@vector_kernel
def _gather(factors: np.ndarray, numbers: np.ndarray, height: int) -> np.ndarray:
    rows = np.zeros((height, factors.shape[1]), np.float32)
    for row in range(len(numbers)):
        source = factors[numbers[row]]
        for f in range(len(source)):
            rows[row, f] = source[f]
    return rows


@step
def _solve_plus_identity(matrix: np.ndarray, sides: np.ndarray, factors: np.ndarray) -> None:
    """Overwrite `sides` with (I + matrix)⁻¹·sides, for a Gram matrix. Every pivot is at least 1.

    By symmetry, a row's multipliers stand in the column above it. So each row is eliminated in registers, in one go.
    """
    size = len(sides)
    for row in range(size):
        for above in range(row):
            factors[above] = matrix[above, row] * matrix[above, above]
        _add(matrix, row, factors, 0, row, row // LANES * LANES)
        _add(sides, row, factors, 0, row, 0)
        matrix[row, row] = np.float32(-1) / (matrix[row, row] + np.float32(1))
    for row in range(size - 1, -1, -1):
        for below in range(row + 1, size):
            factors[below] = -matrix[row, below]
        _add(sides, row, factors, row + 1, size, 0)
        for at in range(sides.shape[1]):
            sides[row, at] *= -matrix[row, row]


@inlined
def _add(rows: np.ndarray, row: int, factors: np.ndarray, low: int, high: int, first: int) -> None:
    """Add multiples of the rows from `low` to `high` to a row, from the column `first` on."""
    width = rows.shape[1]
    for at in range(first, width, 2 * LANES):
        next_at = min(at + LANES, width - LANES)
        left, right = load(rows, row * width + at), load(rows, row * width + next_at)
        for other in range(low, high):
            factor = spread(factors[np.uint64(other)])
            left = plus_product(left, factor, load(rows, other * width + at))
            right = plus_product(right, factor, load(rows, other * width + next_at))
        store(rows, row * width + at, left)
        store(rows, row * width + next_at, right)
