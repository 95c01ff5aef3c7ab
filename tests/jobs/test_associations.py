import numpy as np
import pytest
from chispa import assert_approx_df_equality

from benchmarks.usual_spark import row_self_join
from fixtures import as_pairs, random_plays, tuples
from tastegraph.jobs.associations import associations
from tastegraph.settings import load

PLAYS = random_plays(2, 90, 40, 0.25)
SMALL_BLOCKS = {"memory.block_mb": 0.004, "memory.task_mb": 0.03}


@pytest.mark.parametrize("memory", [{}, SMALL_BLOCKS])
def test_the_block_self_join_equals_the_row_self_join(spark, memory):
    plays = as_pairs(spark, PLAYS)
    found, _ = associations(plays, load(None, {"associations.top": 7, **memory}))
    expected = row_self_join(plays, 7)
    assert_approx_df_equality(found.sort("item", "rank"), expected.sort("item", "rank"), 1e-9, ignore_nullable=True)


def test_every_count_and_the_top_pairs_are_exact(spark):
    settings = {"associations": {"top": 1000, "by": "coplays", "min_coplays": 2, "top_pairs": 4}, **SMALL_BLOCKS}
    found, top_pairs = associations(as_pairs(spark, PLAYS), load(None, settings))
    both = (PLAYS > 0).T.astype(int) @ (PLAYS > 0)
    np.fill_diagonal(both, 0)
    assert sorted(tuples(found, "item", "other", "coplays")) == [(a, b, both[a, b]) for a, b in np.argwhere(both >= 2)]
    best = tuples(top_pairs, "rank", "item", "other", "coplays")
    assert [count for *_, count in best] == sorted(np.triu(both).ravel())[::-1][:4]
    assert all(both[item, other] == count for _, item, other, count in best)


def test_a_log_with_no_coplays_gives_empty_tables(spark):
    assert [table.count() for table in associations(as_pairs(spark, np.eye(3)))] == [0, 0]
