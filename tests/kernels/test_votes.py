import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fixtures import as_rows, matrices, seeds
from tastegraph.kernels import listeners, votes
from tastegraph.kernels.lists import Rules, empty_lists, end_with
from tastegraph.kernels.neighbours import Neighbours, Walk
from tastegraph.kernels.sparse import as_scipy, row_of_each


def sparse_like(rng, shape):
    return ((rng.random(shape) < 0.2) * rng.integers(1, 9, shape)).astype(np.float32)


@given(matrices, seeds, st.integers(1, 2))
def test_sums_at_the_targets_equal_dense_products(plays, seed, threads):
    rng = np.random.default_rng(seed)
    table, targets = sparse_like(rng, (plays.shape[1], 25)), sparse_like(rng, (len(plays), 25))
    voters, terms = as_rows(plays), plays[:, :, None] * table
    found = votes.sums(voters, np.sqrt(voters.values)[:, None], as_rows(table), as_rows(targets), 25, threads)
    expected = (
        (terms > 0).sum(1),
        terms.sum(1),
        terms.max(1),
        (terms**2).sum(1),
        np.sqrt(plays) @ (table > 0),
        np.sqrt(plays) @ table,
    )
    np.testing.assert_allclose(found, [dense[targets > 0] for dense in expected], rtol=1e-4)


@given(matrices, seeds)
def test_likeness_is_the_dot_product_with_the_users_profile(plays, seed):
    rng = np.random.default_rng(seed)
    traits, targets = sparse_like(rng, (plays.shape[1], 7)), sparse_like(rng, plays.shape)
    match, length = votes.likeness(as_rows(plays), as_rows(traits), as_rows(targets), 2)
    np.testing.assert_allclose(match, (plays @ traits @ traits.T)[targets > 0], rtol=1e-4)
    np.testing.assert_allclose(length, np.linalg.norm(plays @ traits, axis=1)[np.nonzero(targets)[0]], rtol=1e-4)


@given(matrices, st.sampled_from([Walk(0, 0), Walk(0.6, 0.3), Walk(1, 0.8)]))
def test_rp3beta_keeps_the_largest_chances_of_the_walk(plays, walk):
    played, top = (plays > 0).astype(float), min(5, plays.shape[1])
    counts, degrees, items = played.sum(0).astype(int), played.sum(1).astype(int), np.arange(plays.shape[1])
    found = Neighbours(counts, as_rows(plays.T).indices, walk, 1)
    table = as_scipy(found.similarities(items, found.of(items, top, 2)), len(counts)).toarray()
    chances = (played / counts.clip(1)).T ** (walk.alpha or 1e-99) @ (played / degrees.clip(1)[:, None]) ** (
        walk.alpha or 1e-99
    )
    chances = chances / counts.clip(1) ** walk.beta * (1 - np.eye(len(counts)))
    np.testing.assert_allclose(np.sort(table)[:, -top:], np.sort(chances)[:, -top:], rtol=0.01)
    np.testing.assert_allclose(table[table > 0], chances[table > 0], rtol=0.01)


@given(matrices)
def test_the_closest_listeners_and_their_agreements_are_exact_within_the_budget(plays):
    played, loved, users = (plays > 0).astype(np.float32), plays > 20, np.arange(len(plays))
    everyone = listeners.everyone(as_rows(played), as_rows(played.T), len(plays))
    others = listeners.closest(everyone, users, len(plays), 10**6, 2)
    overlap = played * everyone.weights @ played.T * (1 - np.eye(len(plays)))
    assert (as_scipy(others, len(plays)).toarray() == (overlap > 0)).all()
    sides = [played * (loved == love) for love in (0, 1)]
    expected = [*(mine @ theirs.T for mine in sides for theirs in sides), overlap]
    found = listeners.agreements(everyone, loved[plays > 0].astype(np.float32), users, others)
    np.testing.assert_allclose(
        found.T, [dense[row_of_each(others.indptr), others.indices] for dense in expected], rtol=1e-4
    )


def test_reserved_places_end_a_list_and_obey_the_cap():
    lists, rules = empty_lists(4, 3, 0), Rules(np.ones(6, bool), np.array([0, 1, 2, 0, 3, 4], np.int32), 1)
    lists.items[:], lists.scores[:], lists.sizes[:] = [0, 1, 2], [3, 2, 1], [3, 3, 3, 1]
    end_with(lists, as_rows(np.array([[0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 0, 0], [0] * 6, [0, 0, 0, 0, 1, 1]])), 1, rules)
    assert [row[:size].tolist() for row, size in zip(lists.items, lists.sizes, strict=True)] == [
        [0, 1, 4],
        [0, 1, 2],
        [0, 1, 2],
        [0, 4],
    ]
    assert lists.scores[0].tolist() == [3, 2, 0]


def test_a_bot_can_be_left_out_of_the_neighbours():
    plays = np.array([[1, 1, 0, 0], [1, 1, 1, 1], [1, 0, 1, 0]], np.float32)
    found = Neighbours((plays > 0).sum(0), as_rows(plays.T).indices, "coplays", 1, longest=3)
    sizes, others, coplays, _ = found.of(np.arange(4), 3, 1)
    assert (sizes.tolist(), others.tolist(), coplays.tolist()) == ([2, 1, 1, 0], [1, 2, 0, 0], [1, 1, 1, 1])
