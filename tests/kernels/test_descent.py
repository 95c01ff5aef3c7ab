import numpy as np
import pytest
from hypothesis import given, settings

from fixtures import as_rows, random_plays, seeds
from tastegraph.kernels import descent
from tastegraph.kernels.descent import PAIR, PERIODS, Entries, Shared

SPAN, FOLD = 40, 0


def plain_model(entries, users, shared):
    """The training objective and every prediction, in float64."""
    total, predictions = 0, []
    for own, first, last in zip(users, entries.indptr, entries.indptr[1:], strict=False):
        items, values, folds, days = (array[first:last] for array in entries[1:])
        trains, dated = (folds != FOLD) & (folds != PAIR), days >= 0
        taste = own[2:] + shared.second[items[trains]].sum(0) / np.sqrt(max(trains.sum(), 1))
        years = (days - days[trains & dated].mean()) / 365 if (trains & dated).any() else 0 * days
        timed = own[1] * np.sign(years) * np.sqrt(abs(years)) + shared.terms[items, 1] * (2 * days / SPAN - 1)
        timed += shared.periods[(days.clip(0, SPAN - 1) * (PERIODS - 0.001) / SPAN).astype(int)]
        guesses = own[0] + shared.terms[items, 0] + shared.factors[items] @ taste + dated * timed
        for day in set(days[trains & dated]):
            same = trains & (days == day)
            bias = (values - guesses)[same].sum() / (same.sum() + descent.DAY_PENALTY)
            guesses, total = guesses + bias * (days == day), total + descent.DAY_PENALTY * bias**2
        total += ((guesses - values)[trains] ** 2).sum()
        predictions += guesses.tolist()
    return total, predictions


@settings(max_examples=15)
@given(seeds)
def test_predictions_and_gradients_equal_a_plain_models(seed):
    rng, rows = np.random.default_rng(seed), as_rows(random_plays(seed, 6, 9, 0.8))
    size = len(rows.indices)
    folds, days = rng.choice([PAIR, -1, -1, 0, 1], size), rng.choice([-1, 0, 7, 7, 39, SPAN], size)
    entries = Entries(rows.indptr, rows.indices, rows.values / 50, folds.astype(np.int8), days.astype(np.int32))
    start = [rng.normal(size=shape).astype(np.float32) for shape in ((6, 5), (9, 2), (9, 3), (9, 3), PERIODS)]
    slopes, predicted = [np.zeros_like(array) for array in start], np.empty(size, np.float32)
    training, _ = descent.gradient(
        entries, FOLD, SPAN, True, start[0], Shared(*start[1:]), slopes[0], Shared(*slopes[1:]), predicted
    )

    def moved(which, change):
        arrays = [array + (change if place == which else np.float64(0)) for place, array in enumerate(start)]
        return plain_model(entries, arrays[0], Shared(*arrays[1:]))

    assert (training, *predicted) == pytest.approx(
        (moved(0, np.float64(0))[0], *moved(0, np.float64(0))[1]), rel=1e-3, abs=1e-4
    )
    for which, slope in enumerate(slopes):
        change = 1e-5 * rng.normal(size=slope.shape)
        numeric = (moved(which, change)[0] - moved(which, -change)[0]) / 4
        assert (slope * change).sum() == pytest.approx(numeric, rel=1e-2, abs=1e-8)
