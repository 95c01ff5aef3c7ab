"""Telling loved items from unrated or hated ones, by boosted trees over square counts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from tastegraph.blocks import cells
from tastegraph.blocks.graph import Block, Graph
from tastegraph.blocks.tasks import Task, collect
from tastegraph.blocks.walk import Counted, Variants, Wanted, walk
from tastegraph.errors import TooLittleData
from tastegraph.kernels.grades import LOVE, Scale, graded
from tastegraph.kernels.seeding import chance
from tastegraph.kernels.sparse import Rows, compress, find, places, row_of_each
from tastegraph.models import boosting, features
from tastegraph.models.softmax import SoftMax
from tastegraph.settings import Settings

EACH, MOST_ROUNDS, DRAWS, FEWEST = 3, 10, 16, 5
"""Loved items hidden for each user; rounds of that; draws for unrated items; examples needed of each class."""


@dataclass(frozen=True)
class Round:
    """Takes a few loved edges, and hated ones if they are wanted, out of the graph for a share of the users."""

    against: str
    share: float
    seed: int
    number: int
    scale: Scale | None

    def hidden(self, block: Block) -> np.ndarray:
        return self._hidden(block)[0]

    def targets(self, block: Block, lovers: np.ndarray) -> Rows:
        hidden, loved = self._hidden(block)
        user, item, label = row_of_each(block.edges.indptr)[hidden], block.edges.indices[hidden], loved[hidden]
        if self.against != "hated" and label.any():
            lacking = np.bincount(user, 2.0 * label - 1, len(block.keys))
            unrated = self._unrated(block, lovers, lacking)
            user, item, label = (
                np.r_[user, unrated[0]],
                np.r_[item, unrated[1]],
                np.r_[label, np.zeros(len(unrated[0]))],
            )
        order = np.lexsort((item, user))
        return compress(user[order], item[order], label[order].astype(np.float32), len(block.keys))

    def _hidden(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Whether each edge is hidden, and whether it is loved. At least half of a user's loves, or hates, stay."""
        user, loved = row_of_each(block.edges.indptr), graded(block.edges, self.scale).values.astype(int) & LOVE
        chosen = np.flatnonzero((chance(block.keys, self.seed, self.number) < self.share)[user])
        side = 2 * user[chosen] + loved[chosen]
        luck = chance(block.keys[user[chosen]], self.seed, self.number, block.edges.indices[chosen])
        sizes = np.bincount(side, minlength=2 * len(block.keys)).reshape(-1, 2)
        quota = np.minimum(sizes // 2, EACH)
        if self.against != "hated":
            odd = chance(block.keys, self.seed, self.number, -1) < 0.5
            quota[:, 0] = np.minimum(quota[:, 0], (quota[:, 1] + odd) // 2) * (self.against == "both")
        order, hidden = np.lexsort((luck, side)), np.zeros(len(user), bool)
        hidden[chosen[order]] = places(sizes.ravel()) < quota.ravel()[side[order]]
        return hidden, loved

    def _unrated(self, block: Block, lovers: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each user, up to `counts` items that they have no edge to, drawn as often as they are loved."""
        users = np.flatnonzero(counts > 0).astype(np.int32)
        user, draw = users.repeat(DRAWS), np.tile(np.arange(DRAWS), len(users))
        luck = chance(block.keys[user], self.seed, self.number, -2, draw)
        item = np.searchsorted(lovers, luck * lovers[-1], "right").astype(np.int32)
        first = np.sort(np.unique(user.astype(np.int64) << 32 | item, return_index=True)[1])
        first = first[find(block.edges, user[first], item[first]) < 0]
        first = first[places(np.bincount(user[first])) < counts[user[first]]]
        return user[first], item[first]


@dataclass(frozen=True)
class Love:
    graph: Graph
    variants: Variants
    trees: str
    coefficients: np.ndarray
    """Of a logistic regression on the eight normalised counts, for one standard deviation of each."""

    @classmethod
    def fit(cls, graph: Graph, items: DataFrame | None, settings: Settings) -> Love:
        wanted = settings.love
        variants = replace(features.variants_of(graph, items, settings.squares.most_raters), long_paths=True)
        inputs, labels, luck = examples(graph, rounds(graph, settings), variants)
        if min(labels.sum(), (1 - labels).sum()) < FEWEST:
            others = "unrated or hated" if wanted.against == "both" else wanted.against
            raise TooLittleData(f"there are too few loved and {others} items to learn from")
        held = (luck < 0.12) & (len(labels) >= 2000)
        trees = boosting.fit_classifier(
            inputs, labels, held, wanted.trees if held.any() else min(wanted.trees, 40), settings.seed
        )
        linear = SoftMax.fit(inputs[:, :8], labels.astype(int), penalty=2).weights
        return cls(graph, variants, trees, linear[:8, 1] - linear[:8, 0])

    def predict(self) -> DataFrame:
        """(user, item, probability) for the graph's pairs."""
        matrix, trees = self.graph.matrix, self.trees
        shared = matrix.shared

        def emit(task: Task, counted: Counted) -> Iterator[pa.RecordBatch]:
            yield counted.rows(
                shared.value[0], probability=boosting.predict(trees, features.for_trees(counted), task.threads)
            )

        schema = f"user {matrix.user_type}, item {matrix.item_type}, probability double"
        return walk(self.graph, [Wanted()], self.variants, emit, schema)


def rounds(graph: Graph, settings: Settings) -> list[Round]:
    """One round on some of the users, or several on all of them, for about `love.sample` examples."""
    needed = settings.love.sample / min(2 * EACH * graph.matrix.listening_users, graph.edges)
    count = int(np.clip(round(needed), 1, MOST_ROUNDS))
    return [Round(settings.love.against, min(needed, 1), settings.seed, number, graph.scale) for number in range(count)]


def examples(graph: Graph, rounds: list[Round], variants: Variants) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, labels, and a number from 0 to 1 for each example's user. Their order is the same at any block size."""

    def emit(task: Task, counted: Counted) -> Iterator[pa.RecordBatch]:
        luck = chance(counted.block.keys, -3)[row_of_each(counted.asked.targets.indptr)]
        yield cells.pack(
            "examples",
            counted.split,
            counted.number,
            inputs=features.for_trees(counted),
            labels=counted.labels,
            luck=luck,
        )

    found = collect(walk(graph, rounds, variants, emit, cells.SCHEMA), "examples")
    inputs, labels, luck = (np.concatenate([cell[name] for cell in found]) for name in ("inputs", "labels", "luck"))
    return inputs, labels, luck
