import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from fixtures import as_rows, matrices, random_plays
from tastegraph.kernels import lanczos


def solve(plays, rank, dtype, room, max_error=None):
    rows, width = lanczos.unit_rows(as_rows(plays), dtype), min(max(rank, 8), plays.shape[1])
    basis = np.empty((min(rank + room * width, plays.shape[1]), plays.shape[1]), dtype)
    goal = lanczos.Goal(rank, max_error, len(plays))
    return lanczos.lanczos(lambda vectors: lanczos.multiply([rows], vectors, 2), basis, width, goal, 0)


@given(matrices, st.integers(1, 40), st.sampled_from([np.float32, np.float64]), st.sampled_from([3, 10]))
# In these the rows' span runs out, and new directions have to be drawn more than once in a step.
@example(random_plays(62, 52, 700, 0.003), 23, np.float32, 10)
@example(random_plays(570, 59, 700, 0.003), 39, np.float32, 10)
@example(random_plays(736, 19, 40, 0.3), 20, np.float32, 3)
@example(random_plays(2509939, 27, 700, 0.003), 20, np.float64, 3)
def test_values_and_vectors_equal_a_dense_svds(plays, rank, dtype, room):
    plays = np.r_[plays[plays.any(1)] > 0, np.ones((1, plays.shape[1]))]
    rank, scaled = min(rank, *plays.shape), plays / np.linalg.norm(plays, axis=1, keepdims=True)
    found, exact = solve(plays, rank, dtype, room), np.linalg.svd(scaled, compute_uv=False)
    np.testing.assert_allclose(found.values, exact[:rank], rtol=1e-3, atol=5e-3 if dtype is np.float32 else 1e-6)
    np.testing.assert_allclose(np.linalg.norm(scaled @ found.vectors, axis=0), found.values, rtol=1e-3, atol=5e-3)
    vectors = found.vectors[:, found.values > 0]
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(vectors.shape[1]), atol=1e-4)


def test_a_value_that_repeats_is_found_every_time():
    np.testing.assert_allclose(solve(np.eye(100), 20, np.float32, 10).values, 1, rtol=1e-4)
