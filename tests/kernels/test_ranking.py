import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import references
from fixtures import as_rows, matrices, seeds
from tastegraph.kernels import topk, votes
from tastegraph.kernels.lists import Rules, empty_lists, fill_with_popular

tops = st.sampled_from([1, 5, 30])


def random_rules(rng, items):
    return Rules(rng.random(items) < 0.9, rng.integers(-1, 12, items).astype(np.int32), int(rng.integers(1, 4)))


def assert_best(lists, scores, candidates, rules):
    for user, size in enumerate(lists.sizes):
        wanted = candidates[user] & rules.allowed
        best = references.best_items(scores[user], wanted, rules.artists, rules.per_artist, lists.items.shape[1])
        assert lists.items[user, :size].tolist() == best
        np.testing.assert_allclose(lists.scores[user, :size], scores[user, best], atol=1e-9)


@given(matrices, st.sampled_from([1, 3, 20]), tops, seeds, st.integers(1, 2))
def test_top_by_factors_is_exact(plays, rank, top, seed, threads):
    rng = np.random.default_rng(seed)
    users = (rng.normal(size=(len(plays), rank)) * rng.lognormal(size=rank)).astype(np.float32)
    items = (rng.normal(size=(plays.shape[1], rank)) * rng.lognormal(size=(plays.shape[1], 1))).astype(np.float32)
    items[1::7] = items[0]  # ties
    rules, lists = random_rules(rng, len(items)), empty_lists(len(users), top, 0)
    screened = topk.screen(items, rules.allowed, users[:3], np.empty(topk.tiles_shape(rules.allowed, rank), np.float32))
    topk.rank(users, items, screened, as_rows(plays), rules, lists, threads)
    assert_best(lists, (users[:, None].astype(float) * items).sum(2), plays == 0, rules)


@given(matrices, tops, seeds, st.integers(1, 2))
def test_neighbours_add_their_votes_and_name_the_largest(plays, top, seed, threads):
    rng, width = np.random.default_rng(seed), plays.shape[1]
    similar = (rng.random((width, width)) < 0.1) * rng.integers(1, 9, (width, width)).astype(np.float32)
    rules, lists = random_rules(rng, width), empty_lists(len(plays), top, 1)
    votes.rank(as_rows(plays), as_rows(similar), as_rows(plays), rules, lists, threads)
    votes.explain(as_rows(plays), as_rows(similar), lists, threads)
    scores = plays.astype(float) @ similar
    assert_best(lists, scores, (plays == 0) & (scores > 0), rules)
    for user, size in enumerate(lists.sizes):
        terms = plays[user, :, None] * similar[:, lists.items[user, :size]]
        assert lists.because[user, :size, 0].tolist() == terms.argmax(0).tolist()


@given(matrices, tops, seeds)
def test_popular_items_fill_every_list(plays, top, seed):
    rules, lists = random_rules(np.random.default_rng(seed), plays.shape[1]), empty_lists(len(plays), top, 0)
    shares = (plays > 0).mean(0)
    fill_with_popular(lists, as_rows(plays), rules, np.flatnonzero(rules.allowed).astype(np.int32), shares)
    assert_best(lists, np.tile(shares, (len(plays), 1)), plays == 0, rules)
