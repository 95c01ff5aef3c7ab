"""Cells of user and item factors: as tables, and as a ranking by their dot product."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.sweeps import FACTORS
from tastegraph.blocks.tasks import Task, each_cell, of_kind
from tastegraph.kernels import topk
from tastegraph.kernels.lists import Lists, Rules
from tastegraph.kernels.sparse import Rows
from tastegraph.models.ranking import Ranker


def factor_table(matrix: Matrix, factors: DataFrame, side: str) -> DataFrame:
    """(user, factors) or (item, factors). Rows with no plays have no factors, and are left out."""
    kind, key, shared, bounds = FACTORS[side], side.removesuffix("s"), matrix.shared, matrix.items.bounds

    def work(block: int, cell: dict[str, Any]) -> Iterator[pa.RecordBatch]:
        ids = cell["ids"] if side == "users" else shared.value[0][bounds[block] : bounds[block + 1]]
        order = pc.sort_indices(ids).to_numpy()
        order = order[cell["played"][order]]
        values, rank = cell["factors"][order], cell["factors"].shape[1]
        lists = pa.ListArray.from_arrays(np.arange(len(order) + 1, dtype=np.int32) * rank, values.ravel())
        yield pa.record_batch({key: ids.take(order), "factors": lists})

    id_type = matrix.user_type if side == "users" else matrix.item_type
    return each_cell(of_kind(factors, kind), work, f"{key} {id_type}, factors array<float>")


def by_dot_product(task: Task, items: np.ndarray, rules: Rules) -> Ranker:
    """For a task that has its blocks' user factors."""
    kind = FACTORS["users"]
    sample = task.cell(kind, task.blocks(kind)[0])["factors"][:20_000]
    screened = topk.screen(items, rules.allowed, sample, task.allocate(topk.tiles_shape(rules.allowed, items.shape[1])))

    def rank(block: int, some: slice, history: Rows, lists: Lists) -> None:
        topk.rank(task.cell(kind, block)["factors"][some].copy(), items, screened, history, rules, lists, task.threads)

    return rank
