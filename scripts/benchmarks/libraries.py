"""The best single-machine libraries on the same work, Parquet in to Parquet out."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import similaripy
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from scipy.sparse.linalg import svds
from sparse_dot_topn import sp_matmul_topn
from threadpoolctl import threadpool_limits

CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Loaded:
    users: pa.Array
    items: pa.Array
    plays: sparse.csr_matrix


def load(path: Path) -> Loaded:
    table = pq.read_table(path)
    user, item = (table[name].dictionary_encode().combine_chunks() for name in ("user", "item"))
    entries = table["plays"].to_numpy().astype(np.float32), (user.indices.to_numpy(), item.indices.to_numpy())
    return Loaded(user.dictionary, item.dictionary, sparse.csr_matrix(entries))


def _binary(log: Loaded) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(log.plays.nnz, np.float32), log.plays.indices, log.plays.indptr))


Product = Callable[[sparse.csr_matrix, int], sparse.spmatrix]
PRODUCTS: dict[str, Product] = {
    "similaripy": lambda played, top: similaripy.dot_product(played.T, played, top, verbose=False, num_threads=CORES),
    "sparse_dot_topn": lambda played, top: sp_matmul_topn(played.T.tocsr(), played, top, n_threads=CORES),
}


def associations(log: Loaded, product: Product, top: int, path: Path) -> None:
    """The libraries have no log-likelihood ratio, so they keep the most co-played neighbours, which is less work."""
    best = product(_binary(log), top + 1).tocoo()
    other = best.row != best.col
    columns = {"item": log.items.take(best.row[other]), "other": log.items.take(best.col[other])}
    pq.write_table(pa.table({**columns, "coplays": best.data[other]}), path)


def svd(log: Loaded, rank: int, solver: str, folder: Path) -> None:
    """In float32, and with a tolerance as loose as keeps the values within 0.1%."""
    rows = sparse.diags(np.diff(log.plays.indptr).astype(np.float32) ** -0.5) @ _binary(log)
    left, values, right = svds(rows, rank, solver=solver, tol=0.03, random_state=1)
    write_factors(log.users, left * values, "user", folder / "svd_users")
    write_factors(log.items, right.T, "item", folder / "svd_items")
    pq.write_table(pa.table({"singular_value": np.sort(values)[::-1]}), folder / "svd_spectrum")


def fit_als(log: Loaded, rank: int, iterations: int, alpha: float, regularization: float) -> AlternatingLeastSquares:
    confidence = log.plays.copy()
    confidence.data = 1 + np.float32(alpha) * np.log1p(confidence.data)
    with threadpool_limits(1, user_api="blas"):
        model = AlternatingLeastSquares(rank, regularization, iterations=iterations, num_threads=CORES, random_state=1)
        model.fit(confidence, show_progress=False)
    return model


def write_factors(ids: pa.Array, factors: np.ndarray, key: str, path: Path) -> None:
    pq.write_table(
        pa.table({key: ids, "factors": pa.FixedSizeListArray.from_arrays(factors.ravel(), factors.shape[1])}), path
    )


def recommend(log: Loaded, model: AlternatingLeastSquares, top: int, path: Path) -> None:
    users = np.arange(len(log.users))
    items, scores = model.recommend(users, log.plays, N=top)
    columns = {"user": log.users.take(users.repeat(top)), "item": log.items.take(items.ravel())}
    pq.write_table(pa.table({**columns, "score": scores.ravel()}), path)
