"""The most listened-to items that a user has not heard."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.tasks import Task
from tastegraph.kernels.lists import Rules, empty_lists, fill_with_popular
from tastegraph.kernels.sparse import compress
from tastegraph.models.ranking import Ranker, Ranking, allowed_items


@dataclass(frozen=True)
class Popular:
    """An item's score is the share of users who play it. None of a user's own items adds to it."""

    matrix: Matrix

    def ranking(self) -> Ranking:
        shared, users = self.matrix.shared, self.matrix.listening_users

        def start(task: Task, rules: Rules) -> Ranker:
            popular, shares = allowed_items(rules), shared.value[1] / users
            return lambda block, some, history, lists: fill_with_popular(lists, history, rules, popular, shares)

        return Ranking(start)

    def for_a_stranger(self, rules: Rules, length: int) -> DataFrame:
        """The (item, rank) list of a user with no history."""
        lists, none = empty_lists(1, length, 0), np.empty(0, np.int32)
        nothing = compress(none, none, none.astype(np.float32), 1)
        fill_with_popular(lists, nothing, rules, allowed_items(rules), np.zeros(len(rules.allowed)))
        items = self.matrix.item_ids.take(lists.items[0, : lists.sizes[0]])
        return self.matrix.small_table(pa.table({"item": items, "rank": np.arange(1, len(items) + 1, dtype=np.int32)}))
