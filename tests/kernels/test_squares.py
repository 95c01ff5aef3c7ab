import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import references
from fixtures import as_rows, random_plays, seeds
from tastegraph.kernels import squares, variants
from tastegraph.kernels.grades import LEVEL, Scale, graded
from tastegraph.kernels.sparse import cut

graphs = st.builds(random_plays, seeds, st.integers(2, 25), st.integers(2, 12), st.sampled_from([0.05, 0.5]))


def counted(plays, width, kind, count):
    """Every user against every item, rated or not, with the co-raters in two chunks."""
    grades = np.where(plays > 0, plays % 4, -1)
    edges, targets = as_rows(grades + 1), as_rows(grades + 2)
    edges, users = edges._replace(values=edges.values - 1), len(plays)
    asked, sums = (
        squares.Asked(0, edges, targets._replace(values=targets.values - 2)),
        np.zeros((plays.size, width), kind),
    )
    for start, stop in ((0, users // 2), (users // 2, users)):
        count(asked, squares.raters([cut(edges, start, stop)], start, np.full(plays.shape[1], users)), sums)
    return grades.astype(int), sums.reshape(*plays.shape, width)


@given(graphs, st.integers(1, 2))
def test_counts_equal_a_walk_along_every_path(plays, threads):
    grades, counts = counted(plays, 8, np.int64, lambda *arrays: squares.count(*arrays, threads))
    for user, item in np.ndindex(plays.shape):
        configurations = [configuration for _, _, configuration in references.squares(grades, user, item)]
        assert counts[user, item].tolist() == np.bincount(configurations, minlength=8).tolist()


@given(graphs, st.integers(1, 2))
def test_counts_from_the_items_end_are_the_same(plays, threads):
    def from_items(asked, co, sums):
        halves = [
            squares.Asked(a, cut(asked.history, a, b), cut(asked.targets, a, b)) for a, b in ((0, 1), (1, len(plays)))
        ]
        sums[:] = squares.count_from_items(halves, asked.history, plays.shape[1], threads)

    expected = counted(plays, 8, np.int64, lambda *arrays: squares.count(*arrays, 1))[1]
    assert counted(plays, 8, np.int64, from_items)[1].tolist() == expected.tolist()


@given(graphs)
def test_variants_equal_sums_over_every_path(plays):
    by_item, by_user = np.maximum((plays > 0).sum(0), 1), np.maximum((plays > 0).sum(1), 1)
    artists = (np.arange(plays.shape[1]) % 3 - 1).astype(np.int32)
    items = variants.Items((by_item**-0.5).astype(np.float32), artists, np.full_like(artists, -1))
    grades, sums = counted(
        plays, variants.WIDTH, np.float32, lambda asked, co, sums: variants.count(asked, co, items, sums, 1)
    )
    for user, item in np.ndindex(plays.shape):
        expected, shared = np.zeros(variants.WIDTH), np.zeros(len(plays))
        for j, v, configuration in references.squares(grades, user, item):
            weight, apart = (by_item[j] * by_user[v]) ** -0.5, abs(LEVEL[grades[user, j]] - LEVEL[grades[v, j]])
            expected[np.array([variants.PLAIN, variants.ROOT, variants.INVERSE]) + configuration] += (
                1,
                weight,
                weight**2,
            )
            expected[variants.FINE + 4 * apart + LEVEL[grades[v, item]]] += weight
            expected[variants.ARTIST + configuration] += artists[j] == artists[item] >= 0
            shared[v] += 1
        for v in np.flatnonzero(shared):
            expected[variants.POWERS + (grades[v, item] & 1)] += shared[v] ** 2 / by_user[v] / by_user[user]
        columns = np.r_[: variants.POWERS + 2, variants.FINE : variants.WIDTH]
        assert sums[user, item, columns] == pytest.approx(expected[columns], rel=1e-4, abs=1e-5)


@given(graphs)
def test_love_by_plays_starts_at_the_users_median(plays):
    loved = [count >= np.median(row[row > 0]) for row in plays for count in row[row > 0]]
    assert (graded(as_rows(plays), None).values % 2).tolist() == loved


def test_five_stars_fall_into_four_levels():
    grades = graded(as_rows(np.array([[1, 2, 3, 4, 5]])), Scale(1, 4, 5)).values.astype(int)
    assert LEVEL[grades].tolist() == [0, 0, 1, 2, 3]
