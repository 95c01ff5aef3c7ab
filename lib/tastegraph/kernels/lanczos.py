"""A truncated SVD by block Lanczos on AᵀA, with full reorthogonalisation and thick restarts."""

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from tastegraph.kernels import seeding
from tastegraph.kernels.jit import every, in_pieces, in_threads, step, vector_step
from tastegraph.kernels.lanes import LANES, aligned, load, plus_product, spread, store
from tastegraph.kernels.prefetch import prefetch
from tastegraph.kernels.sparse import Rows, row_of_each

SETTLED = 1e-4
"""Singular values have converged when none moves by more than this share in a step."""
AHEAD, MOST_STEPS, MOST_PASSES, ITEMS_AT_ONCE = 48, 400, 20, 8192


class Goal(NamedTuple):
    """At most `rank` values, or fewer if they bring the error under `max_error`. `total` is A's squared norm."""

    rank: int
    max_error: float | None
    total: float


class Spectrum(NamedTuple):
    values: np.ndarray
    errors: np.ndarray
    vectors: np.ndarray


def unit_rows(rows: Rows, dtype: type = np.float32) -> Rows:
    """1 for each played item, with each row then scaled to length 1."""
    row, played = row_of_each(rows.indptr), rows.values > 0
    return rows._replace(values=played * (np.bincount(row, played, rows.height).clip(min=1) ** -0.5).astype(dtype)[row])


def multiply(blocks: list[Rows], vectors: np.ndarray, threads: int) -> np.ndarray:
    """AᵀA·vectors over the blocks. Threads take panels of columns, so that every sum has one order."""
    product = np.empty_like(vectors)

    def work(low: int, high: int) -> None:
        panel = aligned((len(vectors), 2 * LANES), vectors.dtype)
        panel[:, high - low :], panel[:, : high - low] = 0, vectors[:, low:high]
        for rows in blocks:
            _multiply(rows, panel)
        product[:, low:high] = panel[:, LANES : LANES + high - low]

    in_pieces(work, every(LANES, vectors.shape[1]), threads)
    return product


@step
def _multiply(rows: Rows, panel: np.ndarray) -> None:
    """A row of the panel has an item's part of the vectors, and beside it their sums: two cache lines."""
    indices, values, last = rows.indices, rows.values, len(rows.indices) - 1
    for row in range(len(rows.indptr) - 1):
        own = spread(panel.dtype.type(0))
        for at in range(rows.indptr[row], rows.indptr[row + 1]):
            later = indices[np.uint64(min(at + AHEAD, last))] * 2 * LANES
            prefetch(panel, later)
            prefetch(panel, later + LANES)
            own = plus_product(own, spread(values[np.uint64(at)]), load(panel, indices[np.uint64(at)] * 2 * LANES))
        for at in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
            sums = indices[at] * 2 * LANES + LANES
            store(panel, sums, plus_product(load(panel, sums), spread(values[at]), own))


def project(rows: Rows, vectors: np.ndarray, threads: int) -> np.ndarray:
    """A·vectors."""
    out = np.zeros((rows.height, vectors.shape[1]), vectors.dtype)
    in_threads(lambda low, high: _project(rows, vectors, out, low, high), rows.indptr, threads)
    return out


@vector_step
def _project(rows: Rows, vectors: np.ndarray, out: np.ndarray, low: int, high: int) -> None:
    width = out.shape[1]
    for row in range(low, high):
        own = out[row]
        for at in range(rows.indptr[row], rows.indptr[row + 1]):
            for f in range(0, width, LANES):
                prefetch(vectors, rows.indices[min(at + AHEAD // 4, len(rows.indices) - 1)] * width + f)
            weight, vector = rows.values[at], vectors[np.uint32(rows.indices[at])]
            for f in range(width):
                own[f] += weight * vector[f]


def lanczos(
    product: Callable[[np.ndarray], np.ndarray], basis: np.ndarray, width: int, goal: Goal, seed: int, threads: int = 1
) -> Spectrum:
    """`product` gives AᵀA times `width` vectors at a time. `basis` is room for vectors, one in each row.

    A value that repeats may be found no more than `width` times.
    """
    room, columns = basis.shape
    tiny, seeds = 30 * float(np.finfo(basis.dtype).eps), count(seed, 2**32)

    def noise(vectors: int) -> np.ndarray:
        return seeding.uniform(np.arange(columns), next(seeds), vectors).astype(basis.dtype)

    fresh = product(noise(width))  # one product puts the start in the span of A's rows
    projected, size, old, before, length = np.zeros((room, room)), 0, 0, np.empty(0), _longest(fresh)
    for _ in range(MOST_STEPS):
        block = _orthonormal(fresh[:, : columns - size], length, basis[:size], tiny, noise, threads)
        near, old, size = old, size, size + block.shape[1]
        _transpose(block, basis[old:size], threads)
        fresh = product(block)
        length = _longest(fresh)
        # Nearly all of the product lies along the last two blocks. With those taken out, one pass clears the rest.
        projected[near:size, old:size] = _take_out(basis[near:size], fresh, threads)
        projected[:size, old:size] += _take_out(basis[:size], fresh, threads)
        whole = size == columns or np.trace(projected[:size, :size]) >= goal.total * (1 - tiny)
        if not whole and size < room - width and size < _fewest(projected[:size, :size], goal):
            continue
        squares = np.linalg.eigvalsh(projected[:size, :size], "U")[::-1]
        values, errors = _wanted(np.where(squares > tiny * squares[0], squares, 0), goal, tiny)
        if whole or (len(before) >= len(values) and (values - before[: len(values)] <= SETTLED * values).all()):
            turn = np.linalg.eigh(projected[:size, :size], "U")[1][:, ::-1][:, : len(values)]
            turn = np.pad(turn, ((0, 0), (0, len(values) - turn.shape[1])))
            return Spectrum(values, errors, _signed(basis[:size], turn, threads))
        before = values
        if size + width > room and room < columns:
            old, size = 0, _restart(basis, projected, size, min(goal.rank + width, room - width))
    raise ArithmeticError("the SVD did not converge")


def may_lack_repeats(spectrum: Spectrum, width: int) -> bool:
    """Whether a value that is not the last was found `width` times."""
    first, last = spectrum.values[: max(0, len(spectrum.values) - width)], spectrum.values[width - 1 : -1]
    return bool((last > first * (1 - 10 * SETTLED)).any())


def _fewest(projected: np.ndarray, goal: Goal) -> int:
    """A size below which the basis cannot hold the answer."""
    enough = goal.max_error is not None and np.trace(projected) > goal.total * (1 - goal.max_error**4)
    return 0 if enough else goal.rank


def _wanted(squares: np.ndarray, goal: Goal, tiny: float) -> tuple[np.ndarray, np.ndarray]:
    """The singular values to keep, with the error ρ = √(‖dropped‖ / ‖all‖) after each."""
    squares = np.r_[squares, np.zeros(goal.rank)][: goal.rank]
    dropped = 1 - np.cumsum(squares) / goal.total
    errors = np.where(dropped > tiny, dropped, 0) ** 0.25
    rank = goal.rank if goal.max_error is None else int((errors >= goal.max_error).sum()) + 1
    return np.sqrt(squares[:rank]), errors[:rank]


def _by_items(work: Callable[[slice], Any], items: int, threads: int) -> list[Any]:
    return in_pieces(lambda low, high: work(slice(low, high)), every(ITEMS_AT_ONCE, items), threads)


def _longest(block: np.ndarray) -> float:
    """The largest squared length of a column."""
    return float(np.einsum("ij,ij->j", block, block).max())


def _transpose(block: np.ndarray, out: np.ndarray, threads: int) -> None:
    _by_items(lambda some: np.copyto(out[:, some], block[some].T), len(block), threads)


def _take_out(basis: np.ndarray, block: np.ndarray, threads: int) -> np.ndarray:
    """Subtract the block's parts along the basis, and return their sizes."""
    parts = sum(_by_items(lambda some: basis[:, some] @ block[some], len(block), threads))
    _by_items(lambda some: np.subtract(block[some], basis[:, some].T @ parts, out=block[some]), len(block), threads)
    return np.asarray(parts)


def _orthonormal(
    block: np.ndarray, length: float, basis: np.ndarray, tiny: float, noise: Callable[[int], np.ndarray], threads: int
) -> np.ndarray:
    """Make orthonormal, in place, a block of this squared `length` before `basis` was taken out of it.

    Directions that have vanished are replaced by `noise`, which must give new vectors each time.
    """
    for _ in range(MOST_PASSES):
        gram = sum(_by_items(lambda some: (block[some].T @ block[some]).astype(np.float64), len(block), threads))
        squares, turn = np.linalg.eigh(gram)
        alive = squares > max(tiny * squares[-1], 100 * tiny**2 * length)
        turn = (turn / np.sqrt(np.where(alive, squares, np.inf))).astype(block.dtype)
        _by_items(lambda some: np.matmul(block[some], turn, out=block[some]), len(block), threads)  # noqa: B023
        if not alive.all():
            block[:, ~alive] = noise(int((~alive).sum())) / np.sqrt(len(block), dtype=block.dtype)
        elif squares[0] > max(0.05 * squares[-1], 1e-4 * length):
            return block
        length = _longest(block)
        _take_out(basis, block, threads)
    raise ArithmeticError("the SVD found no new direction")


def _restart(basis: np.ndarray, projected: np.ndarray, size: int, kept: int) -> int:
    """Shrink the basis to its best vectors."""
    squares, turn = np.linalg.eigh(projected[:size, :size], "U")
    best = np.ascontiguousarray(turn[:, -kept:].T, basis.dtype)
    _by_items(lambda some: np.copyto(basis[:kept, some], best @ basis[:size, some]), basis.shape[1], 1)
    projected[:] = 0
    projected[:kept, :kept] = np.diag(squares[-kept:])
    return kept


def _signed(basis: np.ndarray, turn: np.ndarray, threads: int) -> np.ndarray:
    """The right singular vectors as columns, each with its largest entry positive."""
    vectors, turn = aligned((basis.shape[1], turn.shape[1]), basis.dtype), turn.astype(basis.dtype)
    _by_items(lambda some: np.matmul(basis[:, some].T, turn, out=vectors[some]), len(vectors), threads)
    vectors *= np.where(vectors.max(0) >= -vectors.min(0), 1, -1).astype(basis.dtype)
    return vectors
