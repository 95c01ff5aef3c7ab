import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import references
from fixtures import as_rows, matrices
from tastegraph.kernels import measures
from tastegraph.kernels.neighbours import Neighbours, most_coplayed
from tastegraph.kernels.queues import STRETCH
from tastegraph.kernels.scoring import llrs


def count(plays, by, min_coplays, top, pieces=1, threads=1, pairs=5):
    listeners = (plays > 0).sum(0)
    neighbours = Neighbours(
        listeners, as_rows(plays.T).indices, by, min_coplays, budget=4 * listeners.sum() / pieces, pairs=pairs
    )
    sizes, others, coplays, pairs = neighbours.of(np.arange(plays.shape[1]), top, threads)
    lists = np.split(np.column_stack([others, coplays]), np.cumsum(sizes)[:-1])
    return lists, pairs


@given(
    matrices,
    st.sampled_from(measures.ORDERS),
    st.integers(1, 3),
    st.integers(1, 12),
    st.integers(1, 4),
    st.integers(1, 2),
)
def test_lists_equal_those_from_a_dense_product(plays, by, min_coplays, top, pieces, threads):
    played, users = (plays > 0).astype(np.int64), plays.any(1).sum()
    both, listeners = played.T @ played, played.sum(0)
    np.fill_diagonal(both, 0)
    lists, pairs = count(plays, by, min_coplays, top, pieces, threads)
    merged = count(plays, by, min_coplays, top, pieces, threads, pairs=0)[0]
    assert [found.tolist() for found in merged] == [found.tolist() for found in lists]
    for item, found in enumerate(lists):
        others = np.flatnonzero(both[item] >= min_coplays)
        if by == "llr":
            others = others[both[item, others] * users > listeners[item] * listeners[others]]
        counts = both[item, others], np.full(len(others), listeners[item]), listeners[others]
        scores = measures.describe(*counts, measures.xlogx_table(users)) | {"cosine": measures.cosine(*counts)}
        best = others[np.lexsort((others, counts[2], -counts[0], -scores[by]))][:top]
        assert found.tolist() == np.column_stack([best, both[item, best]]).tolist()
    item, other = np.nonzero(np.triu(both))
    assert pairs.tolist() == most_coplayed(np.column_stack([item, other, both[item, other]]), 5).tolist()


@pytest.mark.parametrize("users", [255, 256, 65_535, 65_536])
def test_counts_pass_eight_and_sixteen_bits(users):
    lists, pairs = count(np.ones((users, 2), np.float32), "coplays", 1, 1)
    assert lists[0].tolist() == [[1, users]]
    assert pairs.tolist() == [[0, 1, users]]


@pytest.mark.parametrize("by", measures.ORDERS)
@pytest.mark.parametrize(("top", "min_coplays"), [(1, 1), (7, 2), (100, 1), (5, 255), (5, 300)])
def test_merged_queues_give_the_lists_that_scans_in_chunks_do(by, top, min_coplays):
    plays = np.random.default_rng(top).random((400, 900)) < np.arange(1, 901) ** -0.6
    plays[:, 1:3] = np.arange(400)[:, None] < 255
    merged, scanned = (count(plays.astype(np.float32), by, min_coplays, top, pieces, pairs=0)[0] for pieces in (1, 3))
    assert [found.tolist() for found in merged] == [found.tolist() for found in scanned]


def test_queues_are_filled_from_several_stretches_of_counters():
    plays = np.random.default_rng(0).random((60, 2 * STRETCH + 77)) < 0.02
    listeners, some = plays.sum(0), np.flatnonzero(plays.any(0))[::150]
    found = Neighbours(listeners, as_rows(plays.T.astype(np.float32)).indices, "coplays", 1).of(some, 20, 1)
    for item, others in zip(some, found.others.reshape(-1, 20), strict=True):
        both = plays[plays[:, item]].sum(0)
        both[item] = 0
        assert others.tolist() == np.lexsort((listeners, -both))[:20].tolist()


def test_items_that_only_a_bot_plays_are_each_others_neighbours():
    plays = np.zeros((4, 9), np.float32)
    plays[0] = plays[1, :2] = plays[2, 1:3] = plays[3, 0] = 1
    lists = count(plays, "lift", 1, 2)[0]
    assert [found[:, 0].tolist() for found in lists[3:]] == [[4, 5], [3, 5], [3, 4], [3, 4], [3, 4], [3, 4]]


def test_a_large_catalogue_of_unplayed_items_changes_no_list():
    plays = np.random.default_rng(0).random((30, 12)) < 0.3
    wide = np.pad(plays, ((0, 0), (0, 200_000))).astype(np.float32)
    for few, many in zip(count(plays.astype(np.float32), "llr", 1, 4)[0], count(wide, "llr", 1, 4)[0], strict=False):
        assert few.tolist() == many.tolist()


@given(st.lists(st.integers(1, 5000), min_size=4, max_size=4))
def test_llr_is_scipys_g_test(cells):
    both, a, b, users = cells[0], cells[0] + cells[1], cells[0] + cells[2], sum(cells)
    found = measures.llr(both, a, b, users, measures.xlogx_table(users))
    assert found == pytest.approx(references.llr(both, a, b, users), abs=1e-7)
    assert llrs(*np.array([[both], [a], [b]]), users, measures.xlogx_table(users)).tolist() == [found]


def test_a_strong_pair_comes_before_an_accident():
    plays = np.zeros((1000, 4), np.float32)
    plays[:100, 0] = plays[40:140, 1] = plays[0, 2] = plays[140:, 3] = 1
    assert count(plays, "llr", 1, 2)[0][0].tolist() == [[1, 60], [2, 1]]
    assert count(plays, "lift", 1, 2)[0][0].tolist() == [[2, 1], [1, 60]]
    found = measures.describe(np.array([60, 1]), np.array([100, 100]), np.array([100, 1]), measures.xlogx_table(1000))
    assert found["lift"] == pytest.approx([6, 10])
    assert found["llr"] == pytest.approx([188.29, 4.61], abs=0.005)
