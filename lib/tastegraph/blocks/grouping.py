"""The one shuffle of rows: by ranges of the hashes of users' ids, into cells in which ids are numbers."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph import ids
from tastegraph.blocks import cells
from tastegraph.blocks.files import Batches, computed
from tastegraph.blocks.hashing import block_of, key_of
from tastegraph.blocks.tasks import each_cell, of_kind
from tastegraph.concurrency import in_waves, slots
from tastegraph.errors import UserError
from tastegraph.settings import Memory

PAIRS, COUNTS = "pairs", ("item", "listeners", "plays")
BYTES_A_ROW, MOST_ROWS, ROWS_WORTH_A_TASK = 4, 4_000_000, 100_000
"""A task gets as many rows as a block has room for item numbers, up to `MOST_ROWS`."""


@dataclass(frozen=True)
class Group:
    """Rows in no order, whose `user` and `item` are places in `ids` and `items`. Users are in order of their `keys`."""

    ids: pa.Array
    keys: np.ndarray
    items: pa.Array
    rows: pa.Table
    duplicate_count: int = 0
    """How many rows were dropped from it as repeats of one play."""

    @classmethod
    def of(cls, batches: Batches) -> Group:
        """From rows of `user`, `item`, the user's hash as `key`, and any values."""
        table = pa.Table.from_batches(batches)
        if table["user"].null_count:
            raise UserError("A matrix needs a user id on every row.")
        (user, users), (item, items) = _numbered(table["user"]), _numbered(table["item"])
        keys = np.empty(len(users), np.uint64)
        keys[user] = table["key"].to_numpy().view(np.uint64)
        order = ids.order(users, keys)
        values = {name: table[name] for name in table.column_names if name not in ("user", "item", "key")}
        rows = pa.table({"user": np.argsort(order).astype(np.int32)[user], "item": item, **values})
        return cls(users.take(order), keys[order], items, rows)

    @classmethod
    def in_cell(cls, cell: Mapping[str, Any]) -> Group:
        columns = {name: values for name, values in cell.items() if name not in ("ids", "keys", "items")}
        return cls(cell["ids"], cell["keys"], cell["items"], pa.table(columns))

    def as_cell(self, kind: str) -> pa.RecordBatch:
        """Its `part` is the number of rows."""
        columns = {name: self.rows[name].combine_chunks() for name in self.rows.column_names}
        return cells.pack(kind, 0, len(self.rows), ids=self.ids, keys=self.keys, items=self.items, **columns)

    def with_ids(self, rows: pa.Table) -> pa.Table:
        """Some of the rows, with their ids in place of numbers."""
        named = rows.set_column(0, "user", self.ids.take(rows["user"]))
        return named.set_column(1, "item", self.items.take(rows["item"]))

    def column(self, name: str) -> np.ndarray:
        return self.rows[name].to_numpy()

    def counts(self) -> dict[str, Any]:
        """Each item's listeners and plays."""
        item, plays = self.column("item"), self.column("plays")
        listeners, total = (
            np.bincount(item[plays > 0], minlength=len(self.items)),
            np.zeros(len(self.items), plays.dtype),
        )
        np.add.at(total, item, plays)
        return {"item": self.items, "listeners": listeners, "plays": total}


@dataclass(frozen=True)
class Groups:
    """Groups as cells on the executors. Each holds all rows of some of `ranges` equal ranges of hashes."""

    cells: DataFrame
    ranges: int
    entries: int
    types: Mapping[str, str]
    duplicate_count: int

    @classmethod
    def of(
        cls,
        rows: DataFrame,
        memory: Memory,
        about: int | None = None,
        group: Callable[[Batches], Mapping[str, Group]] = lambda batches: {PAIRS: Group.of(batches)},
        sort_column: str | None = None,
    ) -> Groups:
        """`rows` has `user`, `item`, `plays` and any more values. `about` saves counting them.

        `group` gets each task's rows in the order of `sort_column`, if one is given.
        """
        count = about or rows.count()
        needed = int(np.ceil(count / min(memory.block_mb * 2**20 / BYTES_A_ROW, MOST_ROWS)))
        ranges = max(1, needed, min(in_waves(needed, rows.sparkSession), count // ROWS_WORTH_A_TASK))

        def work(batches: Batches) -> Iterator[pa.RecordBatch]:
            rest = iter(batches)
            for first in rest:
                groups = group(chain([first], rest))
                yield from (some.as_cell(kind) for kind, some in groups.items())
                yield cells.pack("counts", 0, groups[PAIRS].duplicate_count, **groups[PAIRS].counts())

        key = key_of(F.col("user"))
        sent = rows.repartitionById(ranges, block_of(key, ranges).cast("int"))
        sent = (sent.sortWithinPartitions(sort_column) if sort_column else sent).withColumn("key", key)
        # Many large cells in memory would leave a small heap no room to copy one.
        level = StorageLevel.DISK_ONLY if needed > slots(rows.sparkSession) else StorageLevel.MEMORY_AND_DISK_DESER
        made = computed(sent, work, cells.SCHEMA).localCheckpoint(False, level)
        # The `part` of a cell of pairs is its number of rows, and that of a cell of counts its number of duplicates.
        totals = Counter[str]()
        for kind, part in of_kind(made, PAIRS, "counts").select("kind", "part").collect():
            totals[kind] += part
        return cls(made, ranges, totals[PAIRS], dict(rows.dtypes), totals["counts"])

    def each(self, kind: str, work: Callable[[Group], Batches], schema: str) -> DataFrame:
        return each_cell(of_kind(self.cells, kind), lambda _, cell: work(Group.in_cell(cell)), schema)

    @cached_property
    def counts(self) -> DataFrame:
        """(item, listeners, plays) over all groups."""
        schema = f"item {self.types['item']}, listeners bigint, plays {self.types['plays']}"
        rows = of_kind(self.cells, "counts")
        parts = each_cell(rows, lambda _, cell: [pa.record_batch({name: cell[name] for name in COUNTS})], schema)
        return parts.groupBy("item").agg(*(F.sum(name).alias(name) for name in COUNTS[1:])).localCheckpoint()


def _numbered(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    chunks = column.dictionary_encode("encode").chunks
    return np.concatenate([chunk.indices for chunk in chunks]), chunks[-1].dictionary
