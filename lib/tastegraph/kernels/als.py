"""Implicit-feedback least squares (Hu, Koren and Volinsky) by conjugate gradients.

With the other side's factors Y fixed, a row's factors x solve

    (YᵀY + λI + Σ w·y·yᵀ) x = Σ (1 + w)·y        summed over its entries, with w = α·ln(1 + plays).

Y is first whitened so that YᵀY + λI becomes I. That takes the dense term out of every step and preconditions the
solve.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tastegraph.kernels import seeding
from tastegraph.kernels.jit import every, in_pieces, inlined, step, vector_kernel, vector_step
from tastegraph.kernels.lanes import LANES, aligned, load, padded, plus_product, spread, store, summed
from tastegraph.kernels.prefetch import prefetch
from tastegraph.kernels.sparse import Rows, runs_within

LAST_STEPS = 12
"""The last update of the users is solved closely, because `because` splits a score as the exact solution does."""
ZERO = np.float32(0)
CONVERGED = np.float32(1e-10)
"""The squared residual, relative to the squared solution, at which float32 has nothing more to gain."""
ROWS_AT_ONCE, ENTRIES_AT_ONCE = 4096, 40_000
CACHED, AHEAD = 65_536, 24
"""The floats of a row's entries that stay in cache between steps, and how many entries ahead the others are fetched."""


class Whitened(NamedTuple):
    """Factors Y·W, with W and its inverse. A row x of the side being solved is x·W⁻ᵀ in this space.

    Zeros pad the space to whole vector registers.
    """

    factors: np.ndarray
    forward: np.ndarray
    inverse: np.ndarray


def gram(factors: np.ndarray) -> np.ndarray:
    """YᵀY, summed in float64 over pieces."""
    total = np.zeros((factors.shape[1], factors.shape[1]))
    for start in range(0, len(factors), ROWS_AT_ONCE):
        piece = factors[start : start + ROWS_AT_ONCE]
        total += piece.T @ piece
    return total


def whitening(gram: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """W and W⁻¹ such that Wᵀ(gram + ridge·I)W = I."""
    values, vectors = np.linalg.eigh(gram)
    # The floor only matters with almost no ridge on rank-deficient factors, whose null directions are rounding.
    scale = np.sqrt(np.maximum(values.clip(min=0) + ridge, 1e-6 * values[-1] + 1e-30))
    return vectors / scale, (vectors * scale).T


def whiten(
    factors: np.ndarray,
    gram: np.ndarray,
    regularization: float,
    allocate: Callable[[tuple[int, ...]], np.ndarray] = aligned,
    threads: int = 1,
) -> Whitened:
    (forward, inverse), padding = whitening(gram, regularization), (0, padded(len(gram)) - len(gram))
    forward, inverse = np.pad(forward, ((0, 0), padding)).astype("f"), np.pad(inverse, (padding, (0, 0))).astype("f")
    out = allocate((len(factors), len(inverse)))
    pieces = every(ROWS_AT_ONCE, len(out))
    in_pieces(lambda low, high: np.matmul(factors[low:high], forward, out=out[low:high]), pieces, threads)
    return Whitened(out, forward, inverse)


def seed(keys: np.ndarray, random_seed: int, rank: int) -> np.ndarray:
    """Users' first factors, from the hashes of their ids."""
    return seeding.uniform(keys, random_seed, rank) * np.float32(rank**-0.5)


def weights(plays: np.ndarray, alpha: float) -> np.ndarray:
    """Confidence less 1."""
    return np.float32(alpha) * np.log1p(plays, dtype=np.float32)


def solve(rows: Rows, start: np.ndarray, other: Whitened, steps: int, threads: int) -> np.ndarray:
    """Improve the factors `start` by conjugate-gradient steps. The values of `rows` are weights."""
    solved, width = np.empty(start.shape, np.float32), len(other.inverse)

    def work(low: int, high: int) -> None:
        factors = np.matmul(start[low:high], other.inverse.T, out=aligned((high - low, width)))
        _solve(rows, low, factors, other.factors, steps, aligned((3, width)))
        np.matmul(factors, other.forward.T, out=solved[low:high])

    in_pieces(work, runs_within(np.diff(rows.indptr) + 8, ENTRIES_AT_ONCE).tolist(), threads)
    return solved


@step
def _solve(rows: Rows, low: int, factors: np.ndarray, other: np.ndarray, steps: int, room: np.ndarray) -> None:
    """For the rows from `low`. Each step costs 4·rank operations an entry. The residual is held as A·x − b."""
    residual, direction, product, width = room[0], room[1], room[2], other.shape[1]
    for row in range(len(factors)):
        x, first, last = factors[row], rows.indptr[low + row], rows.indptr[low + row + 1]
        if first == last:
            x[:] = 0
            continue
        cached = (last - first) * width < CACHED
        _apply(other, rows, first, last, x, np.float32(1), residual, AHEAD)
        _combine(residual, ZERO, residual, direction)
        size = _padded_dot(residual, residual)
        for done in range(steps):
            if size <= CONVERGED * _padded_dot(x, x) + np.float32(1e-30):
                break
            # While a short row is worked on in cache, the next rows are fetched.
            ahead = AHEAD if not cached else 0 if done else last - first + AHEAD
            _apply(other, rows, first, last, direction, ZERO, product, ahead)
            length = size / _padded_dot(direction, product)
            _combine(x, -length, direction, x)
            _combine(residual, -length, product, residual)
            before, size = size, _padded_dot(residual, residual)
            _combine(residual, size / before, direction, direction)


@inlined
def _padded_dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = spread(ZERO)
    for f in range(0, len(left), LANES):
        total = plus_product(total, load(left, f), load(right, f))
    return summed(total)


@inlined
def _combine(first: np.ndarray, factor: np.float32, second: np.ndarray, out: np.ndarray) -> None:
    """out = first + factor·second."""
    for f in range(0, len(out), LANES):
        store(out, f, plus_product(load(first, f), spread(factor), load(second, f)))


@step
def _apply(
    other: np.ndarray, rows: Rows, first: int, last: int, x: np.ndarray, target: np.float32, out: np.ndarray, ahead: int
) -> None:
    """out = A·x − target·b. Four entries go at once, to share the loads and stores of x and out."""
    width, indices = len(x), rows.indices
    _combine(x, ZERO, x, out)
    for at in range(first, last, 4):
        if ahead and at + ahead + 4 <= len(indices):
            for later in range(at + ahead, at + ahead + 4):
                for f in range(0, width, LANES):
                    prefetch(other, indices[np.uint64(later)] * width + f)
        (y0, w0), (y1, w1) = _entry(rows, at, last, width), _entry(rows, at + 1, last, width)
        (y2, w2), (y3, w3) = _entry(rows, at + 2, last, width), _entry(rows, at + 3, last, width)
        d0 = d1 = d2 = d3 = spread(ZERO)
        for f in range(0, width, LANES):
            own = load(x, f)
            d0, d1 = plus_product(d0, own, load(other, y0 + f)), plus_product(d1, own, load(other, y1 + f))
            d2, d3 = plus_product(d2, own, load(other, y2 + f)), plus_product(d3, own, load(other, y3 + f))
        d0, d1 = spread(_pull(summed(d0), w0, target)), spread(_pull(summed(d1), w1, target))
        d2, d3 = spread(_pull(summed(d2), w2, target)), spread(_pull(summed(d3), w3, target))
        for f in range(0, width, LANES):
            total = plus_product(plus_product(load(out, f), d0, load(other, y0 + f)), d1, load(other, y1 + f))
            store(out, f, plus_product(plus_product(total, d2, load(other, y2 + f)), d3, load(other, y3 + f)))


@inlined
def _entry(rows: Rows, at: int, last: int, width: int) -> tuple[int, np.float32]:
    """Where an entry's factors start, and its weight. Past the row's end, the last entry stands in with no weight."""
    place = np.uint64(min(at, last - 1))
    return rows.indices[place] * width, rows.values[place] if at < last else ZERO


@inlined
def _pull(score: np.float32, weight: np.float32, target: np.float32) -> np.float32:
    return weight * (score - target) - (target if weight > 0 else ZERO)


@vector_step
def dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    """Of any length."""
    total = ZERO
    for f in range(len(left)):
        total += left[f] * right[f]
    return total


@vector_kernel
def dots(users: np.ndarray, items: np.ndarray, targets: Rows) -> np.ndarray:
    """The score of each entry of `targets`."""
    scores = np.empty(len(targets.indices), np.float32)
    for user in range(len(users)):
        for at in range(targets.indptr[user], targets.indptr[user + 1]):
            scores[at] = dot(users[user], items[targets.indices[at]])
    return scores
