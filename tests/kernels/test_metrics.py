import numpy as np
import pytest
from hypothesis import given
from sklearn.metrics import ndcg_score, precision_score, recall_score

from fixtures import seeds
from tastegraph.kernels import metrics


def test_the_worked_example():
    found = metrics.accuracy(np.array([[True, False, True]]), np.array([2]))
    assert {name: round(values[0], 4) for name, values in found.items()} == {
        "ndcg": 0.9197,
        "recall": 1,
        "precision": 0.6667,
    }


@given(seeds)
def test_they_equal_scikit_learns(seed):
    rng, k = np.random.default_rng(seed), 1 + seed % 9
    scores, hidden = rng.random((12, 30)), rng.random((12, 30)) < rng.random((12, 1))
    hidden[:, 0] = True
    best = np.argsort(-scores)[:, :k]
    listed = scores >= np.take_along_axis(scores, best[:, -1:], 1)
    found = metrics.accuracy(np.take_along_axis(hidden, best, 1), hidden.sum(1))
    assert found["ndcg"].mean() == pytest.approx(ndcg_score(hidden, scores, k=k))
    assert found["recall"].mean() == pytest.approx(recall_score(hidden, listed, average="samples"))
    assert found["precision"].mean() == pytest.approx(precision_score(hidden, listed, average="samples"))


def test_intervals_hold_the_true_value_95_times_in_100():
    rng, users = np.random.default_rng(0), np.arange(300).repeat(4)
    means = [metrics.mean(rng.beta(1, 4, 300)) for _ in range(600)]
    errors = [
        metrics.root_mean_square(0.6 * rng.normal(size=300)[users] + 0.8 * rng.normal(size=1200), users)
        for _ in range(600)
    ]
    for estimates, truth in ((means, 0.2), (errors, 1)):
        assert 0.92 < np.mean([low <= truth <= high for _, low, high in estimates]) < 0.98


def test_coverage_counts_each_item_once():
    assert metrics.coverage(np.array([[0, 1, -1], [1, 4, -1]]), 10).value == 0.3
