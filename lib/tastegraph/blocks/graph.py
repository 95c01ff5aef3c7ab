"""The graph of love and hate, as user blocks that also hold the pairs to predict for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from tastegraph.blocks import cells
from tastegraph.blocks.building import matrix_cells
from tastegraph.blocks.matrix import Matrix
from tastegraph.days import day_of
from tastegraph.kernels.grades import Scale
from tastegraph.kernels.sparse import Rows, select
from tastegraph.settings import Memory


@dataclass(frozen=True)
class Graph:
    """An entry of the matrix is 1 for an edge and 0 for a pair. With no `scale`, the edges' values are plays."""

    matrix: Matrix
    scale: Scale | None

    @classmethod
    def of(cls, edges: DataFrame, pairs: DataFrame, scale: Scale | None, memory: Memory) -> Graph:
        return cls(Matrix(graph_cells(edges, pairs, memory).localCheckpoint(), memory), scale)

    @property
    def edges(self) -> int:
        return int(self.matrix.listeners.sum())

    @property
    def pairs(self) -> int:
        return self.matrix.entries - self.edges


def graph_cells(edges: DataFrame, pairs: DataFrame, memory: Memory) -> DataFrame:
    """`edges` has distinct (user, item) rows with a `rating` or `plays`, and `pairs` has distinct (user, item) rows."""

    def entries(rows: DataFrame, is_edge: int, value: Column) -> DataFrame:
        day = day_of(F.col("time")) if "time" in rows.columns else F.lit(None)
        details = value.cast("float").alias("value"), day.cast("float").alias("day")
        return rows.select("user", "item", F.lit(is_edge).alias("plays"), *details)

    both = entries(edges, 1, F.col("rating" if "rating" in edges.columns else "plays")).union(
        entries(pairs, 0, F.lit(0))
    )
    return matrix_cells(both, memory, details=("value", "day"), by_item=False)


@dataclass(frozen=True)
class Block:
    """Some users' edges, valued by rating or plays, and their pairs, valued by day. An unknown day is NaN."""

    ids: pa.Array
    keys: np.ndarray
    edges: Rows
    days: np.ndarray
    pairs: Rows

    @classmethod
    def of(cls, cell: dict[str, Any]) -> Block:
        rows = cells.rows_of(cell)
        is_edge = rows.values > 0
        edges, pairs = (
            select(rows._replace(values=cell["value"]), is_edge),
            select(rows._replace(values=cell["day"]), ~is_edge),
        )
        return cls(cell["ids"], cell["keys"], edges, cell["day"][is_edge], pairs)
