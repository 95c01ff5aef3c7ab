"""The main kernels on one core, with no Spark, beside that core's SGEMM rate and memory bandwidth."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from benchmarks.logs import SIZES, TASTES
from tastegraph.blocks.tasks import one_blas_thread
from tastegraph.kernels import als, lanczos, topk
from tastegraph.kernels.lists import Rules, empty_lists
from tastegraph.kernels.neighbours import Neighbours
from tastegraph.kernels.sparse import Rows, of_scipy, transpose
from tastegraph.synthetic import generate

RANK, STEPS, WIDTH = 64, 3, 32


def main(size: str = "M", seed: int = 1) -> None:
    """Each time is the better of two."""
    users, items, pairs = SIZES[size]
    log = generate(users, items, pairs, TASTES, seed)
    number = np.argsort(np.argsort(-np.bincount(log.item, minlength=items)))
    by_user = of_scipy(sparse.csr_matrix((als.weights(log.plays, 4), (log.user, number[log.item])), (users, items)))
    by_item, square, long = transpose(by_user, items), np.ones((2048, 2048), "f"), np.ones(2**27, "f")
    with one_blas_thread():
        flops, read = 2 * 2048**3 / _seconds(lambda: square @ square), long.nbytes / _seconds(lambda: long @ long)
        print(f"SGEMM: {flops / 1e9:.0f} GFLOP/s. Reading memory: {read / 1e9:.0f} GB/s")
        neighbours = Neighbours(np.diff(by_item.indptr), by_item.indices, "llr", 1, pairs=100)
        paths = np.diff(by_user.indptr) ** 2
        rate = paths.sum() / _seconds(lambda: neighbours.of(np.arange(items), 100, 1))
        print(f"Co-plays: {rate / 1e9:.2f} billion paths a second, of 4 bytes each: {4 * rate / read:.0%} of memory's")
        factors = [als.seed(np.arange(users), seed, RANK), np.zeros((items, RANK), "f")]
        sweep = min(_seconds(partial(_sweep, by_user, by_item, factors)) for _ in range(3))
        rate = 2 * (STEPS + 1) * 4 * RANK * pairs / sweep
        print(f"ALS: {rate / 1e9:.0f} GFLOP/s: {rate / flops:.0%} of SGEMM's")
        rate = 2 * RANK * users * items / _seconds(partial(_rank, by_user, *factors))
        print(f"Top 25: as fast as scoring every item at {rate / 1e9:.0f} GFLOP/s: {rate / flops:.1f} times SGEMM's")
        rate = 3 * 4 * WIDTH * pairs / _seconds(lambda: lanczos.multiply([by_user], np.ones((items, WIDTH), "f"), 1))
        print(f"The SVD's product: {rate / 1e9:.0f} GB/s of vectors and sums: {rate / read:.0%} of memory's")


def _sweep(by_user: Rows, by_item: Rows, factors: list[np.ndarray]) -> None:
    for side, rows in ((1, by_item), (0, by_user)):
        other = als.whiten(factors[1 - side], als.gram(factors[1 - side]), 25)
        factors[side] = als.solve(rows, factors[side], other, STEPS, 1)


def _rank(by_user: Rows, users: np.ndarray, items: np.ndarray) -> None:
    rules = Rules(np.ones(len(items), bool), np.full(len(items), -1, np.int32), 0)
    screened = topk.screen(items, rules.allowed, users, np.empty(topk.tiles_shape(rules.allowed, RANK), "f"))
    topk.rank(users, items, screened, by_user, rules, empty_lists(len(users), 25, 0), 1)


def _seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(2):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)
