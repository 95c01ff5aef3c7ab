"""A truncated SVD of who plays what, with each user's row scaled to length 1."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from tastegraph.blocks import cells
from tastegraph.blocks.descent import Arrays, descend
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.sweeps import FACTORS
from tastegraph.blocks.tasks import Task, allocate, of_kind
from tastegraph.errors import UserError
from tastegraph.kernels import lanczos
from tastegraph.kernels.explain import explain
from tastegraph.kernels.lanczos import Goal, Spectrum
from tastegraph.kernels.lists import Lists, Rules
from tastegraph.kernels.sparse import Rows, without_zeros
from tastegraph.models.factors import by_dot_product
from tastegraph.models.ranking import Ranker, Ranking
from tastegraph.settings import Settings

DEFAULT_RANK, NARROW, WIDEST, SMALL = 64, 32, 128, 250_000
"""Narrow blocks converge with less work. Matrices with up to `SMALL` cells are solved in float64."""


@dataclass(frozen=True)
class _Lanczos:
    goal: Goal
    width: int
    room: int
    item_bounds: np.ndarray
    played: np.ndarray
    dtype: type
    budget: float
    seed: int

    def start(self, cell: dict[str, Any]) -> Arrays:
        return {
            **lanczos.unit_rows(without_zeros(cells.rows_of(cell)), self.dtype)._asdict(),
            "ids": pa.concat_arrays([cell["ids"]]),
        }

    def steer(self, step: Callable[[np.ndarray], Arrays], threads: int) -> Spectrum:
        size = self.room * len(self.played) * np.dtype(self.dtype).itemsize
        basis = allocate((self.room, len(self.played)), self.dtype, on_disk=size > self.budget)

        def solve(width: int) -> Spectrum:
            return lanczos.lanczos(
                lambda vectors: step(vectors)["product"], basis, width, self.goal, self.seed, threads
            )

        width = min(self.width, max(NARROW, self.width // 2))
        spectrum = solve(width)
        if width < self.width and lanczos.may_lack_repeats(spectrum, width):
            spectrum = solve(self.width)
        if self.goal.max_error is not None and spectrum.errors[-1] >= self.goal.max_error:
            raise UserError(
                f"The SVD reached an error of {spectrum.errors[-1]:.4f} at rank {self.goal.rank:,}, the most that fits "
                f"memory.task_mb. Raise that, or raise svd.max_error from {self.goal.max_error:g}."
            )
        return spectrum

    def step(self, blocks: list[Arrays], order: np.ndarray, threads: int) -> Arrays:
        return {"product": lanczos.multiply([cells.rows_of(block) for block in blocks], order, threads)}

    def finish(self, number: int, block: Arrays, outcome: Spectrum, threads: int) -> Iterator[pa.RecordBatch]:
        rows = cells.rows_of(block)
        factors = lanczos.project(rows, outcome.vectors, threads)
        yield cells.pack(
            FACTORS["users"],
            number,
            ids=block["ids"],
            played=np.diff(rows.indptr) > 0,
            factors=factors.astype(np.float32),
        )

    def conclude(self, outcome: Spectrum) -> Iterator[pa.RecordBatch]:
        yield cells.pack("spectrum", 0, values=outcome.values, errors=outcome.errors)
        for number, (start, stop) in enumerate(pairwise(self.item_bounds)):
            factors = outcome.vectors[start:stop].astype(np.float32)
            yield cells.pack(FACTORS["items"], number, played=self.played[start:stop], factors=factors)


@dataclass(frozen=True)
class Svd:
    """Users' factors are U·Σ and items' are V, so their dot product is an entry of the approximate matrix."""

    matrix: Matrix
    cells: DataFrame

    @classmethod
    def fit(cls, matrix: Matrix, settings: Settings) -> Svd:
        wanted, items, budget = settings.svd, matrix.items.size, matrix.memory.task_mb * 2**20 / 2
        full = min(matrix.listening_users, int((matrix.listeners > 0).sum()))
        dtype: type = np.float64 if matrix.users.size * items <= SMALL else np.float32
        # The basis takes 4 bytes for each item and vector, and its small eigenproblem about 32 for each two vectors.
        fits = int((np.sqrt(items**2 + 8 * budget) - items) / 16)
        rank = min(full, (wanted.rank or DEFAULT_RANK) if wanted.max_error is None else max(1, fits // 2))
        width = min(max(rank, 8), WIDEST, items)
        room = min(items, max(rank + 3 * width, min(fits, 2 * rank + 10 * width)))
        goal = Goal(rank, wanted.max_error, matrix.listening_users)
        solver = _Lanczos(goal, width, room, matrix.items.bounds, matrix.listeners > 0, dtype, budget, settings.seed)
        return cls(
            matrix,
            descend(matrix, solver, 8 * matrix.entries + 64 * matrix.users.size + 4 * items * (room + 4 * width)),
        )

    def ranking(self) -> Ranking:
        def start(task: Task, rules: Rules) -> Ranker:
            items = task.stacked(FACTORS["items"], "factors")
            ranker = by_dot_product(task, items, rules)

            def rank(block: int, some: slice, history: Rows, lists: Lists) -> None:
                ranker(block, some, history, lists)
                explain(lanczos.unit_rows(history), items, lists, task.threads, least_squares=False)

            return rank

        return Ranking(start, [of_kind(self.cells, FACTORS["users"])], [of_kind(self.cells, FACTORS["items"])])
