import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import references
from fixtures import as_rows, matrices, seeds
from tastegraph.kernels import als, seeding
from tastegraph.kernels.explain import contributions, explain
from tastegraph.kernels.lists import empty_lists

ranks = st.sampled_from([1, 3, 16, 40])


def item_factors(plays, rank, seed):
    items = np.random.default_rng(seed).normal(size=(plays.shape[1], rank)).astype(np.float32)
    return items, als.whiten(items, als.gram(items), 0.5)


@given(matrices, ranks, seeds, st.integers(1, 2))
def test_conjugate_gradients_reach_the_exact_solution(plays, rank, seed, threads):
    items, whitened = item_factors(plays, rank, seed)
    start = seeding.uniform(np.arange(len(plays)), seed, rank)
    solved = als.solve(as_rows(als.weights(plays, 2.0)), start, whitened, 60, threads)
    np.testing.assert_allclose(solved, references.least_squares(plays, items, 2.0, 0.5), atol=2e-3)


@given(matrices, ranks, seeds)
def test_contributions_add_up_to_the_score_and_the_largest_are_the_reasons(plays, rank, seed):
    items, whitened = item_factors(plays, rank, seed)
    history, targets = as_rows(als.weights(plays[:5], 2.0)), np.arange(min(4, len(items)), dtype=np.int32)
    lists = empty_lists(history.height, len(targets), 2)
    lists.items[:], lists.sizes[:] = targets, len(targets) * plays[:5].any(1)
    explain(history, whitened.factors, lists, 1)
    for user in np.flatnonzero(lists.sizes):
        own, confidence = np.flatnonzero(plays[user]).astype(np.int32), 1 + 2.0 * np.log1p(plays[user].astype(float))
        system = items.T * confidence @ items + 0.5 * np.eye(rank)
        exact = confidence[own, None] * (items[own] @ np.linalg.solve(system, items[targets].T))
        shares = contributions(whitened.factors, own, als.weights(plays[user, own], 2.0), targets)[:, : len(targets)]
        np.testing.assert_allclose(shares, exact, atol=2e-3)
        score = references.least_squares(plays[[user]], items, 2.0, 0.5)[0] @ items[targets].T
        np.testing.assert_allclose(shares.sum(0), score, atol=5e-3)
        for place, reasons in enumerate(lists.because[user]):
            largest = [own[at] for at in np.argsort(-shares[:, place], kind="stable")[:2] if shares[at, place] > 0]
            assert reasons[reasons >= 0].tolist() == largest


@pytest.mark.parametrize(("count", "rank", "targets"), [(15, 64, 25), (47, 48, 33), (63, 64, 1), (200, 80, 50)])
def test_contributions_of_long_histories_at_high_ranks(count, rank, targets):
    rng = np.random.default_rng(count)
    whitened = rng.normal(0, 0.1, (count + targets, rank)).astype(np.float32)
    weight, numbers = rng.choice([0, 1e-6, 3, 50], count).astype(np.float32), np.arange(len(whitened), dtype=np.int32)
    own = whitened[:count].astype(float)
    solved = np.linalg.solve(np.eye(rank) + own.T * weight @ own, whitened[count:].T)
    shares = contributions(whitened, numbers[:count], weight, numbers[count:])
    np.testing.assert_allclose(shares[:, :targets], ((1 + weight) * (weight > 0))[:, None] * (own @ solved), atol=1e-4)


def test_seeds_depend_on_the_key_and_the_seed_alone():
    keys = np.arange(1000, dtype=np.uint64)
    numbers = seeding.uniform(keys, 1, 7)
    assert (seeding.uniform(keys[::-1], 1, 7) == numbers[::-1]).all()
    assert abs(np.corrcoef(numbers.ravel(), seeding.uniform(keys, 2, 7).ravel())[0, 1]) < 0.05
    assert abs(numbers.mean()) < 0.03
