"""Iterations that sum a gradient or a product over the user blocks, in one task or in a Spark stage for each step."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from tastegraph.blocks import cells
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.tasks import Batches, Stage, Task, collect, discard, in_one_task, of_kind, one_blas_thread

Arrays = dict[str, Any]


class Descent(Protocol):
    """Users' parameters stay with their blocks. Shared ones stay with `steer`, on the driver or in the one task."""

    def start(self, cell: dict[str, Any]) -> Arrays:
        """A block's data and first parameters."""

    def steer(self, step: Callable[[Any], Arrays], threads: int) -> Any:
        """Reach an outcome by steps. `step` takes an order, and returns the sum of the blocks' gradients."""

    def step(self, blocks: list[Arrays], order: Any, threads: int) -> Arrays:
        """Update the blocks in place, and return the sum of their gradients."""

    def finish(self, number: int, block: Arrays, outcome: Any, threads: int) -> Batches:
        """A block's cells."""

    def conclude(self, outcome: Any) -> Batches:
        """The cells that belong to no user block."""


def descend(matrix: Matrix, descent: Descent, needed: float) -> DataFrame:
    """The cells of the result. One task would need `needed` bytes."""
    return _in_one_task(matrix, descent) if matrix.fits_one_task(needed) else _in_stages(matrix, descent)


def _in_one_task(matrix: Matrix, descent: Descent) -> DataFrame:
    shared = matrix.spark.sparkContext.broadcast(descent)

    def work(task: Task) -> Iterator[pa.RecordBatch]:
        descent = shared.value
        blocks = {block: descent.start(task.take("users", block)) for block in task.blocks("users")}
        outcome = descent.steer(lambda order: descent.step(list(blocks.values()), order, task.threads), task.threads)
        yield from descent.conclude(outcome)
        for number, block in blocks.items():
            yield from descent.finish(number, block, outcome, task.threads)

    return in_one_task(work, matrix.blocks(matrix.users), matrix.memory)


def _in_stages(matrix: Matrix, descent: Descent) -> DataFrame:
    context, blocks = matrix.spark.sparkContext, matrix.users.blocks
    stage = Stage.for_blocks(matrix.spark, blocks, matrix.memory)
    shared, state, first = context.broadcast(descent), matrix.cells, np.flatnonzero(np.diff(matrix.users.bounds))[0]

    def step(order: Any) -> Arrays:
        nonlocal state
        sent = context.broadcast(order)

        def work(task: Task) -> Iterator[pa.RecordBatch]:
            own = _opened(task, shared.value)
            yield cells.pack("gradient", task.number, **shared.value.step(list(own.values()), sent.value, task.threads))
            yield from (cells.pack("state", number, **block) for number, block in own.items())

        old = state
        state = stage.run(work, cells.SCHEMA, stage.by_block(of_kind(old, "users", "state"), blocks)).localCheckpoint()
        sent.unpersist()
        if old is not matrix.cells:
            discard(old)
        parts = collect(state, "gradient")
        return {name: sum(part[name] for part in parts) for name in parts[0]}

    with one_blas_thread():
        outcome = context.broadcast(descent.steer(step, 1))

    def end(task: Task) -> Iterator[pa.RecordBatch]:
        for number, block in _opened(task, shared.value).items():
            yield from shared.value.finish(number, block, outcome.value, task.threads)
            yield from shared.value.conclude(outcome.value) if number == first else ()

    return stage.run(end, cells.SCHEMA, stage.by_block(of_kind(state, "state"), blocks))


def _opened(task: Task, descent: Descent) -> dict[int, Arrays]:
    """A task's blocks, new or as the last step left them."""
    blocks = {number: descent.start(task.take("users", number)) for number in task.blocks("users")}
    for number in task.blocks("state"):
        arrays = task.take("state", number).items()
        blocks[number] = {name: array.copy() if isinstance(array, np.ndarray) else array for name, array in arrays}
    return blocks
