from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import tastegraph
from fixtures import as_pairs, tuples
from tastegraph.blocks.graph import Block, Graph
from tastegraph.blocks.tasks import collect
from tastegraph.blocks.walk import Wanted
from tastegraph.jobs.love import love_predictions
from tastegraph.kernels.grades import graded
from tastegraph.kernels.sparse import row_of_each
from tastegraph.models import features, love
from tastegraph.settings import Memory, load

RNG = np.random.default_rng(0)
SAME_CLUSTER = np.arange(300)[:, None] % 3 == np.arange(90) % 3
LIKED = np.arange(300)[:, None] // 3 % 2 == np.arange(90) // 3 % 2
PLAYS = (
    SAME_CLUSTER * (RNG.random((300, 90)) < 0.6) * np.where(LIKED, 1000 - RNG.permutation(90), RNG.permutation(90) + 1)
)
"""Users play their own third of the items, and play one half of those far more."""


@pytest.fixture(scope="module")
def graph(spark):
    plays = as_pairs(spark, PLAYS)
    return Graph.of(plays, plays.limit(0), None, Memory())


@pytest.mark.parametrize("against", ["unrated", "hated", "both"])
def test_negatives_are_of_the_kind_asked_for(graph, against):
    (block,) = map(Block.of, collect(graph.matrix.cells, "users"))
    split = love.Round(against, 1, 0, 0, None)
    targets = split.targets(block, np.arange(1, 91))
    grades = np.full((300, 90), -1)
    grades[row_of_each(block.edges.indptr), block.edges.indices] = graded(block.edges, None).values % 2
    found = grades[row_of_each(targets.indptr), targets.indices]
    assert ((found == 1) == targets.values).all() and targets.values.mean() == pytest.approx(0.5, abs=0.02)
    assert set(found[targets.values == 0]) == {"unrated": {-1}, "hated": {0}, "both": {-1, 0}}[against]
    assert split.hidden(block).sum() == (found >= 0).sum()


def test_training_features_are_those_of_a_graph_that_never_had_the_hidden_edges(spark, graph):
    (block,) = map(Block.of, collect(graph.matrix.cells, "users"))
    split, items = (
        love.Round("hated", 1, 0, 0, None),
        spark.createDataFrame([(n, n % 7) for n in range(90)], "item long, artist long"),
    )
    trained_on = love.examples(graph, [split], replace(features.variants_of(graph, items, 1000), long_paths=True))[0]

    hidden = split.hidden(block)
    ids = {
        "user": block.ids.take(row_of_each(block.edges.indptr)),
        "item": graph.matrix.item_ids.take(block.edges.indices),
    }
    edges = pa.table({**ids, "plays": block.edges.values})
    kept, pairs = (spark.createDataFrame(edges.filter(mask)) for mask in (~hidden, hidden))
    without = Graph.of(kept, pairs.drop("plays"), None, Memory(block_mb=0.05))
    expected = love.examples(without, [Wanted()], replace(features.variants_of(without, items, 1000), long_paths=True))[
        0
    ]
    assert len(trained_on) > 1000
    np.testing.assert_allclose(np.sort(trained_on, axis=0), np.sort(expected, axis=0), rtol=1e-3, atol=1e-4)


def test_examples_are_the_same_at_any_block_size(spark, graph):
    plays = as_pairs(spark, PLAYS)
    small = Graph.of(plays, plays.limit(0), None, Memory(block_mb=0.03))
    rounds, variants = (
        [love.Round("both", 0.5, 1, number, None) for number in range(2)],
        replace(features.variants_of(graph, None, 30), long_paths=True),
    )
    for one, other in zip(love.examples(graph, rounds, variants), love.examples(small, rounds, variants), strict=True):
        assert np.array_equal(one, other)


def test_planted_loves_beat_hated_and_foreign_items(spark):
    pairs = as_pairs(spark, (PLAYS == 0) & (np.arange(300)[:, None] < 30)).drop("plays")
    predictions, coefficients = love_predictions(as_pairs(spark, PLAYS), pairs, load(None, {"love.sample": 5000}))
    user, item, probability = (np.array(column) for column in zip(*tuples(predictions), strict=True))
    own, liked = SAME_CLUSTER[user, item], LIKED[user, item]
    assert (
        probability[own & liked].mean() > 0.75 > 0.3 > max(probability[own & ~liked].mean(), probability[~own].mean())
    )
    weights = dict(tuples(coefficients, "pattern", "coefficient"))
    assert weights["love-love-love"] > 0 and len(weights) == 8


def test_a_default_run_predicts_for_every_counted_pair(lastfm):
    tables = tastegraph.open(lastfm)
    assert tuples(tables.table("love_predictions"), "user", "item") == tuples(tables.table("squares"), "user", "item")
    assert 0.5 < tables.table("love_predictions")["probability"].to_numpy().mean() < 1
