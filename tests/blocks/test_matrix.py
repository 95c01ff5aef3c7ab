from decimal import Decimal

import numpy as np
import pytest

from fixtures import as_pairs, random_plays, tuples
from tastegraph import UserError
from tastegraph.blocks import building, cells
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.tasks import collect
from tastegraph.kernels.sparse import row_of_each
from tastegraph.settings import Memory


def entries(matrix):
    """The (user, item, plays) rows in the user blocks, and those in the item blocks."""
    blocks, items = collect(matrix.cells, "users"), matrix.item_ids.to_pylist()
    users = [user for block in blocks for user in block["ids"].to_pylist()]

    def unpacked(blocks):
        start = 0
        for rows in map(cells.rows_of, blocks):
            yield from zip(row_of_each(rows.indptr) + start, rows.indices, rows.values.tolist(), strict=True)
            start += rows.height

    by_user = [(users[user], items[item], plays) for user, item, plays in unpacked(blocks)]
    by_item = [(users[user], items[item], plays) for item, user, plays in unpacked(collect(matrix.cells, "items"))]
    return by_user, by_item


def test_both_sides_hold_every_pair_in_one_order_at_any_block_size(spark):
    pairs = as_pairs(spark, random_plays(1, 80, 50, 0.2))
    whole, small = Matrix.of(pairs), Matrix.of(pairs.repartition(5), Memory(block_mb=0.002))
    assert whole.users.blocks == 1 and small.users.blocks > 5 and small.items.blocks > 5
    by_user, by_item = entries(small)
    assert (by_user, by_item) == entries(whole)
    assert sorted(by_user) == sorted(by_item) == sorted(tuples(pairs))
    assert (np.diff(small.listeners) <= 0).all()


def test_heard_items_are_no_listens_and_empty_blocks_do_no_harm(spark):
    big = Decimal(2**64 - 1)
    pairs = spark.createDataFrame(
        [("a", big, 2), ("a", Decimal(7), 0), ("b", big, 0)], "user string, item decimal(20), plays long"
    )
    matrix = Matrix.of(pairs, Memory(block_mb=1e-5))
    assert (matrix.users.size, matrix.listening_users, matrix.listeners.tolist()) == (2, 1, [1, 0])
    assert entries(matrix)[1] == [("a", big, 2)]


def test_too_large_a_catalogue_is_refused(spark, monkeypatch):
    monkeypatch.setattr(building, "MOST_ITEMS", 2)
    with pytest.raises(UserError, match="more items than the limit of 2"):
        Matrix.of(as_pairs(spark, np.ones((1, 3))))
