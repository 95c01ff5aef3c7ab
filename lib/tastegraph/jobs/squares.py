"""The eight love/hate square counts of each pair."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from tastegraph.blocks.graph import Graph, graph_cells
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.tasks import Task
from tastegraph.blocks.walk import Counted, Wanted, walk
from tastegraph.context import Context
from tastegraph.ingest.dataframes import prepare_edges, prepare_pairs
from tastegraph.ingest.ratings import compute_scale
from tastegraph.models.neighbours import Neighbours
from tastegraph.models.ranking import list_rules, top
from tastegraph.settings import Settings

COLUMNS = ", ".join([*(f"c{number} bigint" for number in range(8)), *(f"n{number} double" for number in range(8))])


def squares(edges: DataFrame, pairs: DataFrame, settings: Settings | None = None) -> DataFrame:
    """The table `squares`. `edges` has (user, item) rows with a `rating`, or else with `plays`."""
    return square_counts(graph_of(edges, pairs, settings or Settings()))


def graph_of(edges: DataFrame, pairs: DataFrame, settings: Settings) -> Graph:
    edges = prepare_edges(edges)
    scale = compute_scale(edges, settings.ratings) if "rating" in edges.columns else None
    return Graph.of(edges, prepare_pairs(pairs), scale, settings.memory)


def square_counts(graph: Graph) -> DataFrame:
    matrix, shared = graph.matrix, graph.matrix.shared

    def emit(task: Task, counted: Counted) -> Iterator[pa.RecordBatch]:
        degrees = np.maximum(counted.user_grades.sum(1) * counted.item_grades.sum(1), 1)
        counts = {f"c{number}": column for number, column in enumerate(counted.sums.T)}
        normalised = {f"n{number}": column / degrees for number, column in enumerate(counted.sums.T)}
        yield counted.rows(shared.value[0], **counts, **normalised)

    return walk(graph, [Wanted()], None, emit, f"user {matrix.user_type}, item {matrix.item_type}, {COLUMNS}")


def candidates(matrix: Matrix, settings: Settings, blocked: DataFrame | None) -> DataFrame:
    """Each user's best few unheard items by the neighbours model."""
    rules = list_rules(matrix, None, blocked, 0)
    return top(Neighbours.fit(matrix, settings), rules, settings.squares.candidates, 0).select("user", "item")


def run(context: Context) -> None:
    pairs = context.optional("pairs")
    if pairs is None:
        pairs = context.matrix.keep(candidates(context.matrix, context.settings, context.optional("blocked")))
    edges = context.table("ratings" if context.scale else "plays")
    context.save_cells("graph", graph_cells(edges, pairs, context.settings.memory))
    context.save(squares=square_counts(context.graph))
