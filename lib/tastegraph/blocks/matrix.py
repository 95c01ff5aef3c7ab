"""The sparse user-by-item matrix, as a Spark table of blocks."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_type

from tastegraph.blocks import cells
from tastegraph.blocks.building import matrix_cells
from tastegraph.blocks.tasks import of_kind
from tastegraph.ingest.dataframes import prepare_plays
from tastegraph.kernels.sparse import offsets
from tastegraph.settings import Memory


@dataclass(frozen=True)
class Side:
    """The users or the items. Block b holds rows `bounds[b]` to `bounds[b + 1]`. An empty block has no cell."""

    name: str
    bounds: np.ndarray

    @property
    def blocks(self) -> int:
        return len(self.bounds) - 1

    @property
    def size(self) -> int:
        return int(self.bounds[-1])


class Matrix:
    """Plays in compressed sparse rows, held twice: by user and by item.

    A cell of kind `users` has a block's rows, with the users' `ids` and their hashes, `keys`. A value of 0 marks an
    item that is heard but not played. A cell of kind `items` has a block of items' listeners. The driver holds the
    items' ids and numbers of listeners, and nothing for each user.
    """

    def __init__(self, table: DataFrame, memory: Memory) -> None:
        self.cells, self.memory, self.spark = table, memory, table.sparkSession
        self._kept: list[DataFrame | RDD] = []
        found = sorted(of_kind(table, "catalogue", "size").collect(), key=lambda row: row.block)
        catalogue = [cells.unpack(row.cell) for row in found if row.kind == "catalogue"]
        sizes = [cells.unpack(row.cell) for row in found if row.kind == "size"]
        block, height, listeners, entries, blocks, longest = np.array([cell["size"] for cell in sizes]).T
        self.item_ids: pa.Array = pa.concat_arrays([cell["ids"] for cell in catalogue])
        self.listeners: np.ndarray = np.concatenate([cell["listeners"] for cell in catalogue])
        self.items = Side("items", offsets(np.array([len(cell["ids"]) for cell in catalogue])))
        self.users = Side("users", offsets(np.bincount(block, height, blocks[0]).astype(np.int64)))
        self.listening_users, self.entries = int(listeners.sum()), int(entries.sum())
        self.longest_history = int(longest.max())
        self.mean_log_plays = float(sum(cell["log_plays"][0] for cell in sizes) / max(self.listeners.sum(), 1))
        self.user_type = from_arrow_type(sizes[0]["ids"].type).simpleString()
        self.item_type = from_arrow_type(self.item_ids.type).simpleString()

    @classmethod
    def of(cls, pairs: DataFrame | Matrix, memory: Memory | None = None) -> Matrix:
        """The Matrix of (user, item, plays) rows, kept on the executors. A Matrix is returned as it is."""
        if isinstance(pairs, Matrix):
            return pairs
        memory = memory or Memory()
        return cls(matrix_cells(prepare_plays(pairs), memory).localCheckpoint(), memory)

    def blocks(self, side: Side) -> DataFrame:
        return of_kind(self.cells, side.name)

    def fits_one_task(self, needed: float) -> bool:
        """Whether an iterative model that needs this many bytes runs in one task."""
        schedule = self.memory.schedule
        return schedule == "task" or (schedule == "auto" and needed <= self.memory.task_mb * 2**20)

    @cached_property
    def shared(self) -> Any:
        """The items' ids and listeners, as a broadcast for tasks."""
        return self.spark.sparkContext.broadcast((self.item_ids, self.listeners))

    def numbers(self, items: pa.ChunkedArray) -> np.ndarray:
        """The number of each item, or -1. Ids match on their text."""
        return pc.index_in(items.cast(pa.string()), self.item_ids.cast(pa.string())).fill_null(-1).to_numpy()

    def groups(self, items: DataFrame | None, column: str) -> np.ndarray:
        """For each item, a number that stands for its artist or album in `items`, or -1."""
        groups = np.full(self.items.size + 1, -1, np.int32)  # unknown items go to the extra place
        if items is not None and column in items.columns:
            table = items.select("item", column).dropna().toArrow()
            groups[self.numbers(table["item"])] = pc.rank(table[column], tiebreaker="dense").to_numpy() - 1
        return groups[:-1]

    def twin(self) -> Matrix:
        """The same matrix, with its own results to `keep` and `release`."""
        twin = copy(self)
        twin.shared, twin._kept = self.shared, []
        return twin

    def keep[Kept: (DataFrame, RDD)](self, derived: Kept) -> Kept:
        """Hold a result that is read more than once, until `release`."""
        self._kept.append(derived.persist(StorageLevel.MEMORY_AND_DISK))
        return derived

    def release(self) -> None:
        while self._kept:
            self._kept.pop().unpersist()

    def small_table(self, table: pa.Table) -> DataFrame:
        """Rows made on the driver."""
        return self.spark.createDataFrame(table).coalesce(1)
