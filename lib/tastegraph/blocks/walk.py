"""Counting squares over blocks: each task pairs its own users' blocks with every block of co-raters, and sums."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from tastegraph.blocks.graph import Block, Graph
from tastegraph.blocks.tasks import Batches, Stage, Task
from tastegraph.concurrency import in_waves
from tastegraph.kernels import paths, squares, variants
from tastegraph.kernels.grades import LOVE, STRONG, Scale, add_grades, graded
from tastegraph.kernels.sparse import Rows, cut, find, row_of_each, runs_within, select, stack

TALLY_BYTES = 2**20
"""A tally for as many co-raters as fit a core's cache."""
PROJECTED_EDGES = 10_000_000
BYTES_FROM_ITEMS = 36
"""For each edge, to count from the items' end, which holds the whole graph."""


class Split(Protocol):
    """Which edges are taken out of the graph, and which pairs are then counted."""

    def hidden(self, block: Block) -> np.ndarray:
        """True for each edge that is taken out."""

    def targets(self, block: Block, lovers: np.ndarray) -> Rows:
        """The pairs to count, valued by their labels. `lovers` is the running total of the items' loved edges."""


class Wanted:
    """The graph's own pairs, on the whole graph."""

    def hidden(self, block: Block) -> np.ndarray:
        return np.zeros(len(block.days), bool)

    def targets(self, block: Block, lovers: np.ndarray) -> Rows:
        return block.pairs


@dataclass(frozen=True)
class Variants:
    """Asks for the variants of the counts. An item keeps about `most_raters` raters: those with the lowest hashes."""

    most_raters: int
    artists: np.ndarray
    albums: np.ndarray
    long_paths: bool = False


@dataclass(frozen=True)
class Counted:
    """The result for one block under one split. The grade counts have a row for each target, less its own edge."""

    number: int
    block: Block
    split: int
    labels: np.ndarray
    asked: squares.Asked
    sums: np.ndarray
    user_grades: np.ndarray
    item_grades: np.ndarray
    variants: Variants | None
    long_paths: list[np.ndarray]

    def rows(self, item_ids: pa.Array, **columns: np.ndarray) -> pa.RecordBatch:
        """The targets' ids with these columns, in order of user."""
        user, item = row_of_each(self.asked.targets.indptr), self.asked.targets.indices
        order = np.argsort(pc.rank(self.block.ids).to_numpy()[user], kind="stable")
        return pa.record_batch({"user": self.block.ids.take(user), "item": item_ids.take(item), **columns}).take(order)


def walk(
    graph: Graph,
    splits: Sequence[Split],
    wanted: Variants | None,
    emit: Callable[[Task, Counted], Batches],
    schema: str,
    by_block: Sequence[DataFrame] = (),
) -> DataFrame:
    """The rows that `emit` makes from the exact counts, or from their variants. `by_block` cells go to its task too."""
    matrix, scale = graph.matrix, graph.scale
    bounds, items, shared = matrix.users.bounds, matrix.items.size, matrix.spark.sparkContext.broadcast(wanted)
    held = 8 * graph.edges + graph.pairs * (4 * variants.WIDTH if wanted else 64)
    budget = matrix.memory.task_mb * 2**20 / 3
    stage = Stage.of(matrix.spark, min(matrix.users.blocks, in_waves(held / budget, matrix.spark)), matrix.memory)
    firsts = stage.first_blocks(matrix.users.blocks)

    def work(task: Task) -> Iterator[pa.RecordBatch]:
        own = [block for block in task.blocks("users") if firsts[task.number] <= block < firsts[task.number + 1]]
        for counted in _Walk(task, bounds, items, scale, shared.value, 3 * budget).count(own, splits) if own else ():
            yield from emit(task, counted)

    more = [stage.by_block(rows, matrix.users.blocks) for rows in by_block]
    return stage.run(work, schema, stage.to_all(matrix.blocks(matrix.users)), *more)


@dataclass(frozen=True)
class _Walk:
    task: Task
    bounds: np.ndarray
    items: int
    scale: Scale | None
    variants: Variants | None
    budget: float

    def count(self, own: list[int], splits: Sequence[Split]) -> Iterator[Counted]:
        whole = self._item_grades(Wanted())
        lovers = np.cumsum(whole[:, LOVE] + whole[:, LOVE + STRONG])
        for place, split in enumerate(splits):
            grades = whole if isinstance(split, Wanted) else self._item_grades(split)
            begun = [self._begin(number, split, lovers) for number in own]
            self._add_up([asked for asked, _, _ in begun], [sums for _, _, sums in begun], split, grades.sum(1))
            longer = self._long_paths(split, grades.sum(1), [asked for asked, _, _ in begun])
            for number in own:
                asked, labels, sums = begun.pop(0)
                by_user, by_item = _grades_of_targets(asked, grades)
                yield Counted(
                    number,
                    self._block(number),
                    place,
                    labels,
                    asked,
                    sums,
                    by_user,
                    by_item,
                    self.variants,
                    longer.pop(0),
                )

    def _add_up(self, asked: list[squares.Asked], sums: list[np.ndarray], split: Split, degrees: np.ndarray) -> None:
        if self.variants is None and BYTES_FROM_ITEMS * degrees.sum() <= self.budget:
            edges = stack([self._edges(self._block(number), split) for number in self.task.blocks("users")])
            if squares.is_cheaper_from_items(asked, edges, degrees):
                counts = squares.count_from_items(asked, edges, self.items, self.task.threads)
                for own, part in zip(sums, np.split(counts, np.cumsum([len(own) for own in sums])), strict=False):
                    own += part
                return
        add = self._counter(degrees)
        for co in self._co_raters(split, degrees):
            for some, own in zip(asked, sums, strict=True):
                add(some, co, own)

    def _block(self, number: int) -> Block:
        return Block.of(self.task.cell("users", number))

    def _edges(self, block: Block, split: Split) -> Rows:
        """Graded after hiding, so that a hidden count moves no median."""
        return graded(select(block.edges, ~split.hidden(block)), self.scale)

    def _item_grades(self, split: Split) -> np.ndarray:
        counts = np.zeros((self.items, 4), np.int32)
        for number in self.task.blocks("users"):
            edges = self._edges(self._block(number), split)
            add_grades(counts, edges.indices, edges.values)
        return counts

    def _begin(self, number: int, split: Split, lovers: np.ndarray) -> tuple[squares.Asked, np.ndarray, np.ndarray]:
        block = self._block(number)
        history, targets = self._edges(block, split), split.targets(block, lovers)
        own_edge = np.append(history.values, np.float32(-1))[
            find(history, row_of_each(targets.indptr), targets.indices)
        ]
        width, kind = (variants.WIDTH, np.float32) if self.variants else (8, np.int64)
        asked = squares.Asked(int(self.bounds[number]), history, targets._replace(values=own_edge))
        return asked, targets.values, np.zeros((len(own_edge), width), kind)

    def _counter(self, degrees: np.ndarray) -> Callable[[squares.Asked, squares.Raters, np.ndarray], Any]:
        threads = self.task.threads
        if self.variants is None:
            return lambda asked, co, sums: squares.count(asked, co, sums, threads)
        weights = (np.maximum(degrees, 1) ** -0.5).astype(np.float32)
        items = variants.Items(weights, self.variants.artists, self.variants.albums)
        return lambda asked, co, sums: variants.count(asked, co, items, sums, threads)

    def _long_paths(self, split: Split, degrees: np.ndarray, blocks: list[squares.Asked]) -> list[list[np.ndarray]]:
        found: list[list[np.ndarray]] = [[] for _ in blocks]
        if not (self.variants and self.variants.long_paths):
            return found
        users = int(np.ceil(self.bounds[-1] * min(1, PROJECTED_EDGES / max(degrees.sum(), 1))))
        some = [self._block(number) for number in self.task.blocks("users") if self.bounds[number] < users]
        sample = cut(stack([self._edges(block, split) for block in some]), 0, users)
        for projection in paths.projections(sample, np.concatenate([block.keys for block in some])[:users], degrees):
            for columns, asked in zip(found, blocks, strict=True):
                columns.append(paths.scores(projection, asked.history, asked.targets))
        return found

    def _co_raters(self, split: Split, degrees: np.ndarray) -> Iterator[squares.Raters]:
        numbers, users = np.array(self.task.blocks("users")), self.bounds[-1]
        most, lanes = (self.variants.most_raters, variants.LANES) if self.variants else (users, 4)
        limits = np.ceil(users * np.minimum(most / np.maximum(degrees, 1), 1)).astype(np.int64)
        for first, last in pairwise(runs_within(np.diff(self.bounds)[numbers] * 4 * lanes, TALLY_BYTES)):
            edges = [self._edges(self._block(number), split) for number in numbers[first:last]]
            yield squares.raters(edges, int(self.bounds[numbers[first]]), limits)


def _grades_of_targets(asked: squares.Asked, item_grades: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    history, targets = asked.history, asked.targets
    user_grades, own = np.zeros((history.height, 4), np.int32), targets.values[:, None] == np.arange(4)
    add_grades(user_grades, row_of_each(history.indptr), history.values)
    return user_grades[row_of_each(targets.indptr)] - own, item_grades[targets.indices] - own
