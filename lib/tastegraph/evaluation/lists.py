"""Scoring each model's lists of all unheard items against the hidden plays."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.blocks import cells
from tastegraph.blocks.hashing import key_of
from tastegraph.blocks.matrix import Matrix
from tastegraph.errors import TooLittleData
from tastegraph.kernels import metrics
from tastegraph.kernels.metrics import Estimate
from tastegraph.models.ranking import in_the_head


class Hidden:
    """The scored users' hidden plays, on the driver. An item that the models never saw is one that they miss."""

    def __init__(self, rows: DataFrame, matrix: Matrix) -> None:
        table = rows.where(F.col("plays") > 0).select(key_of(F.col("user")).alias("key"), "item").toArrow()
        if not len(table):
            raise TooLittleData("no user has enough items to hide one")
        keys, item = table["key"].to_numpy().view(np.uint64), matrix.numbers(table["item"])
        self.keys, user, self.sizes = np.unique(keys, return_inverse=True, return_counts=True)
        self._pairs, self._listeners = (user.astype(np.int64) << 32 | item)[item >= 0], matrix.listeners

    def lists(self, found: list[DataFrame], k: int) -> dict[str, np.ndarray]:
        """By model, a row of k items for each scored user, padded with -1, from the cells of `sampled_lists`."""
        lists: dict[str, np.ndarray] = defaultdict(lambda: np.full((len(self.keys), k), -1, np.int32))
        for row in reduce(DataFrame.union, found).collect():
            cell = cells.unpack(row.cell)
            place = np.searchsorted(self.keys, cell["keys"]).clip(max=len(self.keys) - 1)
            scored = self.keys[place] == cell["keys"]
            lists[row.kind][place[scored]] = cell["items"][scored, :k]
        return lists

    def measure(self, items: np.ndarray, head: float) -> Iterator[tuple[str, Estimate]]:
        """A user with no list scores 0, and stays in the means."""
        listed = items >= 0
        hits = np.isin(np.arange(len(items))[:, None] << 32 | items, self._pairs) & listed
        yield from ((name, metrics.mean(values)) for name, values in metrics.accuracy(hits, self.sizes).items())
        yield "coverage", metrics.coverage(items, int(np.count_nonzero(self._listeners)))
        tail, some = ~in_the_head(self._listeners, head)[items] & listed, listed.any(1)
        yield "long_tail", metrics.mean(tail[some].sum(1) / listed[some].sum(1) if some.any() else np.zeros(1))
