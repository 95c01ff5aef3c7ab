"""Sending cells to Python tasks, and giving each task its share of the cores."""

import mmap
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from threadpoolctl import threadpool_limits

from tastegraph.blocks import cells
from tastegraph.blocks.files import Batches, computed
from tastegraph.concurrency import cores_a_task, in_waves, slots
from tastegraph.kernels.lanes import aligned
from tastegraph.kernels.sparse import Rows, offsets
from tastegraph.session import memory_mb
from tastegraph.settings import Memory

BLOCKS_A_TASK = 4
LOCAL_SHARE = 0.1
"""Of the machine, for all tasks' budgets in local mode, by default. Java and the kernels' own arrays need the rest."""


def allocate(shape: tuple[int, ...], dtype: Any, on_disk: bool) -> np.ndarray:
    if not on_disk or not all(shape):
        return aligned(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


class Task:
    """The cells that one task was sent. Those past its memory budget wait on its local disk."""

    def __init__(self, number: int, threads: int, budget: float) -> None:
        self.number, self.threads, self._budget = number, threads, budget
        self._cells: dict[str, dict[tuple[int, int], Any]] = defaultdict(dict)
        self._spool: Any = None
        self._mapped: Any = None
        self._made: dict[str, Any] = {}

    def receive(self, kind: str, block: int, part: int, data: pa.Buffer | bytes) -> None:
        """A buffer is copied, so that its batch can go."""
        self._budget -= len(data)
        while (block, part) in self._cells[kind]:  # senders that do not number their parts
            part += 1
        if self._budget >= 0:
            self._cells[kind][block, part] = bytearray(data) if isinstance(data, pa.Buffer) else data
        else:
            self._spool = self._spool or tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the task)
            self._cells[kind][block, part] = slice(self._spool.tell(), self._spool.tell() + len(data))
            self._spool.write(data)

    def blocks(self, kind: str) -> list[int]:
        return sorted({block for block, _ in self._cells[kind]})

    def cell(self, kind: str, block: int, part: int = 0) -> dict[str, Any]:
        held = self._cells[kind][block, part]
        if not isinstance(held, slice):
            return cells.unpack(held)
        if self._mapped is None:
            self._spool.flush()
            self._mapped = memoryview(mmap.mmap(self._spool.fileno(), 0, access=mmap.ACCESS_READ))
        return cells.unpack(self._mapped[held])

    def each(self, kind: str, block: int | None = None) -> Iterator[dict[str, Any]]:
        """The cells of a kind, or those for one block, by block and then part."""
        return (self.cell(kind, *place) for place in sorted(self._cells[kind]) if block in (None, place[0]))

    def take(self, kind: str, block: int) -> dict[str, Any]:
        """A cell that is needed no more than once."""
        cell = self.cell(kind, block)
        del self._cells[kind][block, 0]
        return cell

    def once(self, name: str, make: Callable[[], Any]) -> Any:
        """What `make` returns, kept for the rest of the task."""
        if name not in self._made:
            self._made[name] = make()
        return self._made[name]

    def allocate(self, shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
        """An array, in memory while the budget lasts."""
        self._budget -= np.dtype(dtype).itemsize * np.prod(shape, dtype=np.int64)
        return allocate(shape, dtype, on_disk=self._budget < 0)

    def rows(self, kind: str) -> Rows:
        """All blocks of a kind as one."""
        indptr = offsets(np.concatenate([np.diff(cell["indptr"]) for cell in self.each(kind)]))
        return Rows(indptr, self.stacked(kind, "indices"), self.stacked(kind, "values"))

    def stacked(self, kind: str, name: str) -> np.ndarray:
        """The array `name` of every cell of a kind, one below the other."""
        pieces = [cell[name] for cell in self.each(kind)]
        shape = (sum(map(len, pieces)), *pieces[0].shape[1:])
        return np.concatenate(pieces, out=self.allocate(shape, pieces[0].dtype))


Receive = Callable[[Task, str, int, int, pa.Buffer], None]


@dataclass(frozen=True)
class Stage:
    """A number of tasks, each of which takes a run of consecutive blocks."""

    tasks: int
    threads: int
    budget: float
    """The bytes of cells and shared arrays that a task keeps in memory."""

    @classmethod
    def of(cls, spark: SparkSession, tasks: int, memory: Memory) -> Stage:
        context = spark.sparkContext
        local = str(context.master).partition("[")[0] == "local"
        threads, budget = cores_a_task(spark), memory.task_mb / 2
        if local:
            threads = max(threads, context.defaultParallelism // tasks)
        if local and "task_mb" not in memory.model_fields_set:
            budget = min(budget, LOCAL_SHARE * memory_mb() / min(tasks, slots(spark)))
        return cls(tasks, threads, budget * 2**20)

    @classmethod
    def for_blocks(cls, spark: SparkSession, blocks: int, memory: Memory) -> Stage:
        """Few tasks, since each costs a tenth of a second, in whole waves over the cores."""
        return cls.of(spark, min(blocks, in_waves(blocks / BLOCKS_A_TASK, spark)), memory)

    @classmethod
    def for_cores(cls, spark: SparkSession, blocks: int, memory: Memory) -> Stage:
        """One wave of tasks, where every task is sent something large."""
        return cls.of(spark, min(blocks, slots(spark)), memory)

    def first_blocks(self, blocks: int) -> np.ndarray:
        """The first block of each task, then the number of blocks."""
        return -(-np.arange(self.tasks + 1) * blocks // self.tasks)

    def by_block(self, rows: DataFrame, blocks: int | Column) -> DataFrame:
        """Address each row to the task that has its block."""
        return rows.withColumn("to", F.floor(F.col("block").cast("long") * self.tasks / blocks).cast("int"))

    def to_all(self, rows: DataFrame) -> DataFrame:
        return rows.withColumn("to", F.explode(F.sequence(F.lit(0), F.lit(self.tasks - 1))))

    def run(self, work: Callable[[Task], Batches], schema: str, *addressed: DataFrame) -> DataFrame:
        """The rows that `work` makes from each task's cells."""
        everything = reduce(DataFrame.unionByName, addressed).select("kind", "block", "part", "cell", "to")
        return self._run_delivered(work, schema, everything.repartitionById(self.tasks, "to"))

    def run_on_all(
        self, work: Callable[[Task], Batches], schema: str, stored: DataFrame, receive: Receive = Task.receive
    ) -> DataFrame:
        """As `run`, where every task reads all of some stored cells itself, with no shuffle.

        `receive` takes each cell as it arrives, for work that needs only a part of it.
        """
        tasks = stored.sparkSession.range(self.tasks, numPartitions=self.tasks).selectExpr("int(id) as to")
        delivered = stored.coalesce(1).crossJoin(tasks.hint("shuffle_replicate_nl"))
        return self._run_delivered(work, schema, delivered, receive)

    def perform(
        self, work: Callable[[Task], Batches], received: Iterable[tuple], receive: Receive = Task.receive
    ) -> Iterator[pa.RecordBatch]:
        """In a worker: gather the cells, each with the number of its task at the end, and then do each task's work."""
        tasks: dict[int, Task] = {}
        for *cell, to in received:
            receive(tasks.setdefault(to, Task(to, self.threads, self.budget)), *cell)
        with one_blas_thread():
            while tasks:
                yield from work(tasks.pop(min(tasks)))
        pa.default_memory_pool().release_unused()  # the worker lives on, perhaps idle

    def _run_delivered(
        self, work: Callable[[Task], Batches], schema: str, delivered: DataFrame, receive: Receive = Task.receive
    ) -> DataFrame:
        return computed(delivered, lambda batches: self.perform(work, sent_in(batches), receive), schema)


def sent_in(batches: Batches) -> Iterator[tuple]:
    """Each row as plain values. A cell is not copied."""
    for batch in batches:
        for row in zip(*batch.columns, strict=True):
            yield tuple(value.as_buffer() if pa.types.is_binary(value.type) else value.as_py() for value in row)


def in_one_task(work: Callable[[Task], Batches], stored: DataFrame, memory: Memory) -> DataFrame:
    """The cells that `work` makes from all of some stored cells."""
    return Stage.of(stored.sparkSession, 1, memory).run_on_all(work, cells.SCHEMA, stored)


def each_cell(rows: DataFrame, work: Callable[[int, dict[str, Any]], Batches], schema: str) -> DataFrame:
    """The rows that `work` makes from each block's number and cell, where the cell lies."""

    def unpack_and_work(batches: Batches) -> Iterator[pa.RecordBatch]:
        for block, cell in sent_in(batches):
            yield from work(block, cells.unpack(cell.to_pybytes()))

    return computed(rows.select("block", "cell"), unpack_and_work, schema)


def collect(rows: DataFrame, kind: str) -> list[dict[str, Any]]:
    """The cells of a kind on the driver, by block and then part."""
    found = sorted(of_kind(rows, kind).collect(), key=lambda row: (row.block, row.part))
    return [cells.unpack(row.cell) for row in found]


def of_kind(rows: DataFrame, *kinds: str) -> DataFrame:
    return rows.where(F.col("kind").isin(*kinds))


def discard(checkpoint: DataFrame) -> None:
    """Free a checkpoint now. Spark would wait for the driver's next garbage collection."""
    checkpoint._jdf.queryExecution().analyzed().rdd().unpersist(False)


def one_blas_thread() -> Any:
    """Kernels run their own threads. BLAS then sums in one order, whatever the number of cores."""
    import scipy.linalg.cython_blas  # noqa: F401 (Numba's BLAS must be loaded to be limited)

    return threadpool_limits(1, user_api="blas")
