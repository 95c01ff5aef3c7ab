"""A chain of stages, each of which hands its cells straight to the next one's tasks.

A DataFrame would shuffle the blocks again for each stage, and copy every cell through rows and Arrow. An RDD of bytes
keeps the blocks where they are, and needs no planning.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import pyarrow as pa
from pyspark import RDD
from pyspark.serializers import NoOpSerializer, pack_long
from pyspark.sql import DataFrame, SparkSession

from tastegraph.blocks import cells, workers
from tastegraph.blocks.building import MOST_BLOCKS
from tastegraph.blocks.files import Batches
from tastegraph.blocks.matrix import Matrix, Side
from tastegraph.blocks.tasks import Stage, Task, sent_in

DIGITS = len(str(MOST_BLOCKS))
LABEL = "16pii"
"""A cell's kind, in up to 15 bytes, its block and its part. It follows the cell, where Arrow does not read."""


@dataclass(frozen=True)
class Station:
    """The tasks of a stage, with the blocks of one side, which stay with them from one round to the next."""

    stage: Stage
    blocks: int
    resident: RDD

    @classmethod
    def of(cls, matrix: Matrix, side: Side, prepare: Callable[[int, dict[str, Any]], pa.RecordBatch]) -> Station:
        """`prepare` makes the cell that stays, from a block's number and its cell in the matrix.

        There is one wave of tasks: the fewer they are, the fewer copies of a cell are sent.
        """
        stage, context = Stage.for_cores(matrix.spark, side.blocks, matrix.memory), matrix.spark.sparkContext
        # As bytes, since Spark is slow to pickle large binary fields.
        joined = matrix.blocks(side).selectExpr(f"concat(binary(lpad(block, {DIGITS}, '0')), cell)")._jdf
        binary = getattr(joined, "as")(cast(Any, context._jvm).org.apache.spark.sql.Encoders.BINARY()).toJavaRDD()
        stored: RDD[bytes] = RDD(binary, context, NoOpSerializer())
        rows = stored.flatMap(lambda data: sent_in([prepare(int(data[:DIGITS]), cells.unpack(data[DIGITS:]))]))
        return cls(stage, side.blocks, matrix.keep(_shuffled(rows, stage.tasks, side.blocks)))

    def deliver(self, made: RDD) -> RDD:
        """Send each cell to the task that has its block."""
        return _shuffled(made, self.stage.tasks, self.blocks)

    def run(self, work: Callable[[Task], Batches], delivered: RDD | None) -> RDD:
        """The cells that `work` makes from each task's resident and delivered ones."""
        stage, both = self.stage, self.resident if delivered is None else self.resident.union(delivered)
        assert both.getNumPartitions() == stage.tasks, "a union of RDDs with one partitioner joins their partitions"

        def receive_and_work(number: int, received: Iterable[bytes]) -> Iterator[tuple]:
            workers.settle()
            return sent_in(stage.perform(work, ((*_label_of(cell), cell, number) for cell in received)))

        return both.mapPartitionsWithIndex(receive_and_work)


def checkpoint(delivered: RDD, before: RDD | None) -> RDD:
    """Compute `delivered`, forget how, and free the shuffle files and the checkpoint that it came from."""
    source = delivered._jrdd.rdd().firstParent(None)
    delivered.localCheckpoint()
    delivered._jrdd.count()
    source.cleanShuffleDependencies(False)
    if before is not None:
        before.unpersist()
    return delivered


def as_table(made: RDD, spark: SparkSession) -> DataFrame:
    rows = made.map(lambda cell: (*cell[:3], bytes(cell[3])))
    return spark.createDataFrame(rows, cells.SCHEMA, verifySchema=False)


def _shuffled(made: RDD, tasks: int, blocks: int) -> RDD:
    """As `RDD.partitionBy`, which would hold up to a thousand cells in memory."""

    def addressed(own: Iterable[tuple]) -> Iterator[bytes]:
        for kind, block, part, cell in own:
            yield pack_long(block * tasks // blocks)
            yield b"".join((cell, struct.pack(LABEL, kind.encode(), block, part)))

    keyed: Any = made.mapPartitions(addressed)
    keyed._bypass_serializer, java = True, keyed.ctx._jvm
    pairs = java.PairwiseRDD(keyed._jrdd.rdd()).asJavaPairRDD().partitionBy(java.PythonPartitioner(tasks, 0))
    return RDD(java.PythonRDD.valueOfPair(pairs), made.ctx, NoOpSerializer())


def _label_of(cell: bytes) -> tuple[str, int, int]:
    kind, block, part = struct.unpack_from(LABEL, cell, -struct.calcsize(LABEL))
    return kind.decode(), block, part
