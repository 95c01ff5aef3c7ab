"""Co-plays as a self-join of blocks: each task counts its share of the items against all item blocks."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from tastegraph.blocks import cells
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.tasks import Stage, Task
from tastegraph.kernels.jit import every
from tastegraph.kernels.neighbours import Neighbours, Walk, most_coplayed
from tastegraph.kernels.sparse import Rows, entries_of, offsets, runs_within

BYTES_A_NEIGHBOUR = 40
ROWS_WORTH_A_TASK, ROWS_A_CELL = 300_000, 500_000


def neighbour_cells(
    matrix: Matrix,
    by: str | Walk,
    min_coplays: int,
    top: int,
    pairs: int = 0,
    model: str | None = None,
    head: int | None = None,
    longest: int | None = None,
    is_blocked: np.ndarray | None = None,
) -> DataFrame:
    """Every item's `top` neighbours, and candidates for the `pairs` most co-played pairs.

    A cell of kind `neighbours` has `items` in order of id, their lists' `sizes`, and the lists' `others` and `coplays`,
    best first. A cell of kind `pairs` has rows of (item, other, coplays). For a `model`, the lists' cells are of that
    kind, and hold `similarities` in place of `coplays`. With `head`, only so many of the most popular items get lists.
    Users with over `longest` items are left out. An item that `is_blocked` is in no list and no pair.
    """
    top, head, shared = min(top, matrix.items.size), min(head or matrix.items.size, matrix.items.size), matrix.shared
    useful = min(head, max(matrix.items.blocks, head * top // ROWS_WORTH_A_TASK))
    stage, budget = Stage.for_cores(matrix.spark, useful, matrix.memory), matrix.memory.task_mb * 2**20 / 4
    starts = offsets(matrix.listeners)[matrix.items.bounds]

    def users_of(task: Task) -> np.ndarray:
        return task.once("users", lambda: task.allocate((starts[-1],), np.int32))

    def receive(task: Task, kind: str, block: int, part: int, data: pa.Buffer) -> None:
        users_of(task)[starts[block] : starts[block + 1]] = cells.unpack(data)["indices"]

    def count(task: Task) -> Iterator[pa.RecordBatch]:
        ids, listeners = shared.value
        neighbours = Neighbours(listeners, users_of(task), by, min_coplays, longest, budget, pairs, is_blocked)
        own = _share(ids[:head], listeners[:head] + top + 1, task.number, stage.tasks)
        # Each run of items transposes the chunks again, if there are several.
        rows = budget / BYTES_A_NEIGHBOUR if len(neighbours.chunks) > 2 else ROWS_A_CELL
        best = np.empty((0, 3), np.int64)
        for start, stop in pairwise(every(max(1, int(rows // top)), len(own))):
            items = own[start:stop]
            found = neighbours.of(items, top, task.threads)
            best = most_coplayed(np.concatenate([best, found.pairs]), pairs)
            values = (
                {"similarities": neighbours.similarities(items, found).values} if model else {"coplays": found.coplays}
            )
            ends = offsets(found.sizes)
            for first, last in pairwise(runs_within(found.sizes, ROWS_A_CELL)):
                lists = {
                    name: array[ends[first] : ends[last]] for name, array in {"others": found.others, **values}.items()
                }
                lists |= {"items": items[first:last], "sizes": found.sizes[first:last]}
                yield cells.pack(model or "neighbours", task.number, start + first, **lists)
        yield cells.pack("pairs", task.number, pairs=best)

    return stage.run_on_all(count, cells.SCHEMA, matrix.blocks(matrix.items), receive)


def similarities(task: Task, model: str, items: int) -> Rows:
    """A model's cells as one table, with a row for each item number."""
    sizes = np.zeros(items, np.int64)
    for cell in task.each(model):
        sizes[cell["items"]] = cell["sizes"]
    table = Rows(offsets(sizes), task.allocate((int(sizes.sum()),), np.int32), task.allocate((int(sizes.sum()),)))
    for cell in task.each(model):
        at = entries_of(table.indptr, cell["items"])[0]
        table.indices[at], table.values[at] = cell["others"], cell["similarities"]
    return table


def _share(ids: pa.Array, cost: np.ndarray, task: int, tasks: int) -> np.ndarray:
    """A task's items: a range of ids, so that its output is laid out for look-up, with an equal part of the cost."""
    by_id = pc.sort_indices(ids).to_numpy().astype(np.int64)
    owner = offsets(cost[by_id])[:-1] * tasks // cost.sum()
    return by_id[owner == task]
