import numpy as np
import pytest

import references
from fixtures import as_pairs, random_plays, tuples
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.tasks import Stage, collect
from tastegraph.jobs.als import als_factors
from tastegraph.models.als import ConjugateGradients
from tastegraph.settings import load

PLAYS = random_plays(3, 60, 30, 0.3)
PLAYS = PLAYS[PLAYS.any(1)][:, PLAYS.any(0)]


@pytest.mark.parametrize("schedule", ["task", "stages"])
def test_each_schedule_follows_a_plain_solver(spark, schedule):
    chosen = {"rank": 4, "iterations": 2, "alpha": 2, "regularization": 0.5, "steps": 20}
    settings = load(None, {"als": chosen, "memory": {"block_mb": 0.002, "schedule": schedule}, "seed": 5})
    heard_only = spark.createDataFrame([(999, 0, 0), (0, 999, 0)], "user long, item long, plays long")
    matrix = Matrix.of(as_pairs(spark, PLAYS).union(heard_only), settings.memory)
    assert matrix.users.blocks > 2 and matrix.items.blocks > 2
    assert Stage.for_cores(spark, matrix.users.blocks, matrix.memory).tasks > 1

    keys = {
        user: key
        for cell in collect(matrix.cells, "users")
        for user, key in zip(cell["ids"].to_pylist(), cell["keys"], strict=True)
    }
    users = ConjugateGradients(settings.als, 2, 5).seed(np.array([keys[user] for user in range(len(PLAYS))]))
    for _ in range(2):
        items = references.least_squares(PLAYS.T, users, 2, 0.5)
        users = references.least_squares(PLAYS, items, 2, 0.5)

    for table, expected in zip(als_factors(matrix, settings), (users, items), strict=True):
        np.testing.assert_allclose([factors for _, factors in sorted(tuples(table))], expected, atol=1e-3)
