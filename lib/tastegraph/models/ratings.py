"""Rating prediction: variants of a matrix factorisation, blended with a soft-max over classes on square counts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy import sparse
from scipy.optimize import nnls

from tastegraph.blocks import cells
from tastegraph.blocks.descent import descend
from tastegraph.blocks.graph import Block, Graph
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.tasks import Task, collect, each_cell
from tastegraph.blocks.walk import Counted, Variants, Wanted, walk
from tastegraph.models import features
from tastegraph.models.factorisation import VARIANTS, Factorisation, Fold
from tastegraph.models.softmax import SoftMax
from tastegraph.settings import Settings

FOLD_SHARE, MOST_CLASSES, FEWEST_TO_BLEND = 0.1, 10, 2000


@dataclass(frozen=True)
class Blend:
    """Weights for each variant's prediction and for the soft-max's expected rating, around the mean."""

    mean: float
    weights: np.ndarray
    soft_max: SoftMax | None = None
    class_means: np.ndarray | None = None

    @classmethod
    def fit(cls, guesses: np.ndarray, counts: np.ndarray, ratings: np.ndarray) -> Blend:
        """From held-out ratings. With few of them, it is the mean of the variants."""
        values = np.unique(ratings)
        if len(ratings) < FEWEST_TO_BLEND or len(values) < 2:
            return cls(0.0, np.full(guesses.shape[1], 1 / guesses.shape[1]))
        tops = values if len(values) <= MOST_CLASSES else np.quantile(ratings, np.linspace(0, 1, MOST_CLASSES + 1)[1:])
        classes = np.unique(np.searchsorted(tops, ratings), return_inverse=True)[1]
        inputs, means = np.c_[guesses, counts], np.bincount(classes, ratings) / np.bincount(classes)
        soft_max, mean = SoftMax.fit(inputs, classes, penalty=30), float(ratings.mean())
        weights = nnls(np.c_[guesses, soft_max.chances(inputs) @ means] - mean, ratings - mean)[0]
        return cls(mean, weights, soft_max, means)

    def predict(self, guesses: np.ndarray, counts: np.ndarray) -> np.ndarray:
        if self.soft_max:
            guesses = np.c_[guesses, self.soft_max.chances(np.c_[guesses, counts]) @ self.class_means]
        return self.mean + (guesses - self.mean) @ self.weights


@dataclass(frozen=True)
class Ratings:
    graph: Graph
    variants: Variants
    guesses: DataFrame
    blend: Blend
    held_out_rmse: float | None

    @classmethod
    def fit(cls, graph: Graph, items: DataFrame | None, genres: DataFrame | None, settings: Settings) -> Ratings:
        """`items` names artists and albums, and `genres` is (item, genre, share)."""
        if not settings.ratings.hierarchy:
            items = genres = None
        matrix, variants = graph.matrix, features.variants_of(graph, items, settings.squares.most_raters)
        problem = _factorisation(graph, _parts(matrix, variants, genres), settings)
        rows = len(problem.folds) * (matrix.users.size + 2 * sum(problem.parts.shape))
        needed = (
            16 * matrix.entries + 12 * rows * len(VARIANTS) * (2 + problem.rank) + 8 * graph.pairs * len(problem.models)
        )
        guesses = matrix.keep(descend(matrix, problem, needed))

        def emit(task: Task, counted: Counted) -> Iterator[pa.RecordBatch]:
            held = task.cell("result", counted.number)[f"held{counted.split}"]
            arrays = {"guesses": held, "counts": features.for_a_soft_max(counted), "ratings": counted.labels}
            yield cells.pack("held", counted.split, counted.number, **arrays)

        found = collect(walk(graph, problem.folds, variants, emit, cells.SCHEMA, [guesses]), "held")
        held, counts, ratings = (
            np.concatenate([cell[name] for cell in found]) for name in ("guesses", "counts", "ratings")
        )
        blend = Blend.fit(held, counts, ratings.astype(np.float64))
        error = float(np.sqrt(np.mean((blend.predict(held, counts) - ratings) ** 2))) if len(ratings) else None
        return cls(graph, variants, guesses, blend, error)

    def predict(self) -> DataFrame:
        """(user, item, rating) for the graph's pairs, within the scale."""
        matrix, scale, blend = self.graph.matrix, self.graph.scale, self.blend
        shared = matrix.shared
        assert scale

        def emit(task: Task, counted: Counted) -> Iterator[pa.RecordBatch]:
            rating = blend.predict(task.cell("result", counted.number)["pairs"], features.for_a_soft_max(counted))
            yield counted.rows(shared.value[0], rating=rating.clip(scale.lowest, scale.highest))

        schema = f"user {matrix.user_type}, item {matrix.item_type}, rating double"
        return walk(self.graph, [Wanted()], self.variants, emit, schema, [self.guesses])


def _factorisation(graph: Graph, parts: sparse.csr_matrix, settings: Settings) -> Factorisation:
    def describe(number: int, cell: dict[str, np.ndarray]) -> Iterator[pa.RecordBatch]:
        block = Block.of(cell)
        values, days = block.edges.values.astype(np.float64), block.days[~np.isnan(block.days)]
        facts = [values.sum(), values @ values, days.min(initial=np.inf), days.max(initial=-np.inf)]
        yield pa.record_batch({"facts": [[*map(float, facts), float(np.isfinite(block.pairs.values).sum())]]})

    described = each_cell(graph.matrix.blocks(graph.matrix.users), describe, "facts array<double>")
    total, squares, first, last, dated = np.array(
        sorted(row[0] for row in described.select(F.col("facts")).collect())
    ).T
    wanted, mean = settings.ratings, float(total.sum() / graph.edges)
    spread = float(np.sqrt(max(squares.sum() / graph.edges - mean**2, 0))) or 1.0
    timed = wanted.time and last.max() > first.min()
    first_day, span = (int(first.min()), int(last.max() - first.min()) + 1) if timed else (0, 0)
    share = min(FOLD_SHARE, wanted.sample / graph.edges)
    count = int(np.clip(wanted.sample / (share * graph.edges) + 1e-9, 1, round(1 / FOLD_SHARE)))
    folds = [Fold(number, count, share, settings.seed) for number in range(count)]
    return Factorisation(
        folds, parts, wanted.rank, wanted.steps, mean, spread, first_day, span, dated.sum() > graph.pairs / 2
    )


def _parts(matrix: Matrix, variants: Variants, genres: DataFrame | None) -> sparse.csr_matrix:
    """A row for each item, with a column for itself and for each artist, album and genre."""
    size = matrix.items.size
    memberships = [
        (np.arange(size), groups, np.ones(size)) for groups in (np.arange(size), variants.artists, variants.albums)
    ]
    if genres is not None:
        table = genres.toArrow()
        genre = pc.rank(table["genre"], tiebreaker="dense").to_numpy().astype(np.int64) - 1
        memberships.append((matrix.numbers(table["item"]), genre, table["share"].to_numpy()))
    columns = []
    for item, group, share in memberships:
        known = (item >= 0) & (group >= 0)
        columns.append(
            sparse.csr_matrix((share[known], (item[known], group[known])), (size, group.max(initial=-1) + 1))
        )
    return sparse.hstack(columns, format="csr", dtype=np.float32)
