"""Implicit-feedback alternating least squares."""

from dataclasses import dataclass

import numpy as np
from pyspark.sql import DataFrame

from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.sweeps import FACTORS, Allocate, alternate
from tastegraph.blocks.tasks import Task, of_kind
from tastegraph.kernels import als
from tastegraph.kernels.explain import explain
from tastegraph.kernels.lists import Lists, Rules
from tastegraph.kernels.sparse import Rows
from tastegraph.models.factors import by_dot_product
from tastegraph.models.ranking import Ranker, Ranking
from tastegraph.settings import Als as AlsSettings
from tastegraph.settings import Settings

MEAN_WEIGHT = 10


def alpha_for(matrix: Matrix, settings: AlsSettings) -> float:
    """By default, a log of thousands of plays a pair and a log with no counts get the same mean confidence."""
    return settings.alpha or float(f"{MEAN_WEIGHT / matrix.mean_log_plays:.3g}")


@dataclass(frozen=True)
class ConjugateGradients:
    settings: AlsSettings
    alpha: float
    random_seed: int

    @property
    def rank(self) -> int:
        return self.settings.rank

    def seed(self, keys: np.ndarray) -> np.ndarray:
        return als.seed(keys, self.random_seed, self.rank)

    def weigh(self, plays: np.ndarray) -> np.ndarray:
        return als.weights(plays, self.alpha)

    def summarise(self, factors: np.ndarray) -> np.ndarray:
        return als.gram(factors)

    def prepare(self, factors: np.ndarray, summary: np.ndarray, allocate: Allocate, threads: int) -> als.Whitened:
        return als.whiten(factors, summary, self.settings.regularization, allocate, threads)

    def update(self, rows: Rows, factors: np.ndarray, other: als.Whitened, last: bool, threads: int) -> np.ndarray:
        return als.solve(rows, factors, other, max(self.settings.steps, als.LAST_STEPS if last else 0), threads)


@dataclass(frozen=True)
class Als:
    matrix: Matrix
    cells: DataFrame
    settings: AlsSettings

    @classmethod
    def fit(cls, matrix: Matrix, settings: Settings) -> Als:
        factors = alternate(
            matrix,
            ConjugateGradients(settings.als, alpha_for(matrix, settings.als), settings.seed),
            settings.als.iterations,
        )
        return cls(matrix, factors, settings.als)

    def ranking(self) -> Ranking:
        settings, alpha = self.settings, alpha_for(self.matrix, self.settings)

        def start(task: Task, rules: Rules) -> Ranker:
            items = task.stacked(FACTORS["items"], "factors")
            ranker = by_dot_product(task, items, rules)
            whitened = als.whiten(items, als.gram(items), settings.regularization, task.allocate)

            def rank(block: int, some: slice, history: Rows, lists: Lists) -> None:
                ranker(block, some, history, lists)
                weights = history._replace(values=als.weights(history.values, alpha))
                explain(weights, whitened.factors, lists, task.threads)

            return rank

        return Ranking(start, [of_kind(self.cells, FACTORS["users"])], [of_kind(self.cells, FACTORS["items"])])
