"""Item neighbours: each item that a user plays votes for the items most like it."""

from dataclasses import dataclass

import numpy as np
from pyspark.sql import DataFrame

from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.selfjoin import neighbour_cells, similarities
from tastegraph.blocks.tasks import Task, of_kind
from tastegraph.kernels import votes
from tastegraph.kernels.lists import Lists, Rules
from tastegraph.kernels.neighbours import measure_of
from tastegraph.kernels.sparse import Rows
from tastegraph.models.ranking import Ranker, Ranking
from tastegraph.settings import Settings


def similarity_cells(matrix: Matrix, model: str, settings: Settings, longest: int | None = None) -> DataFrame:
    """Each item's neighbours under `neighbours` or `rp3beta`."""
    by, top = measure_of(model, settings)
    return of_kind(neighbour_cells(matrix, by, 1, top, model=model, longest=longest), model)


@dataclass(frozen=True)
class Neighbours:
    """A vote is ln(1 + plays) times the cosine of the two items' sets of listeners."""

    matrix: Matrix
    cells: DataFrame

    @classmethod
    def fit(cls, matrix: Matrix, settings: Settings) -> Neighbours:
        return cls(matrix, similarity_cells(matrix, "neighbours", settings))

    def ranking(self) -> Ranking:
        def start(task: Task, rules: Rules) -> Ranker:
            similar = similarities(task, "neighbours", len(rules.allowed))

            def rank(block: int, some: slice, history: Rows, lists: Lists) -> None:
                voters = history._replace(values=np.log1p(history.values))
                votes.rank(voters, similar, history, rules, lists, task.threads)
                votes.explain(voters, similar, lists, task.threads)

            return rank

        return Ranking(start, to_all=[self.cells])
