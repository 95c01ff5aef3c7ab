import numpy as np
import pytest
from hypothesis import given

from fixtures import as_rows, matrices
from tastegraph.kernels import listeners


def nearest(plays, known, top, paths):
    unrestricted = listeners.Restrictions(*(np.zeros(size, bool) for size in (len(plays), *plays.shape)))
    everyone = listeners.everyone(as_rows(plays), as_rows(plays.T), len(plays))
    return listeners.nearest(everyone, 0, as_rows(known), unrestricted, top, paths, 2, 2)


@given(matrices)
def test_within_the_budget_lists_are_exact(plays):
    played, known = plays > 0, np.random.default_rng(0).random((len(plays), len(plays))) < 0.2
    vectors = played * np.log1p(len(plays) / np.maximum(played.sum(0), 1))
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    cosines = vectors @ vectors.T * ~(known | np.eye(len(plays), dtype=bool))
    best, shared = nearest(plays, known, 3, 10**6)
    for user, size in enumerate(best.sizes):
        others, expected = -best.ties[user, :size], np.sort(cosines[user][cosines[user] > 0])[::-1][:3]
        assert best.scores[user, :size] == pytest.approx(expected) and cosines[user, others] == pytest.approx(expected)
        for other, items in zip(others, shared[user], strict=False):
            assert items[items >= 0].tolist() == np.flatnonzero(played[user] & played[other])[::-1][:2].tolist()


def test_a_universal_hit_gives_everyone_candidates_and_makes_nobody_a_hub():
    best, _ = nearest(np.ones((500, 1)), np.zeros((500, 500)), 3, 20)
    assert (best.sizes == 3).all() and np.bincount(-best.ties.ravel()).max() < 10
