"""The gradient of the rating model over a block of users, and Adam's update.

    rating = user bias + user drift · √(days from the user's mean day) + the user's bias on that day
           + item bias + item drift · date + period bias
           + (user factors + Σ rated items' second factors / √count) · item factors

The day's bias is solved exactly in each pass, so it needs no parameter.
"""

from typing import NamedTuple

import numpy as np

from tastegraph.kernels.als import dot
from tastegraph.kernels.jit import vector_kernel, vector_step

ALWAYS, PAIR = -1, -2
"""The fold of a rating that is never held out, and of a pair to predict."""
PERIODS, DAY_PENALTY = 32, np.float32(3)
ONE, ZERO = np.float32(1), np.float32(0)


class Entries(NamedTuple):
    """A block's standardised ratings and its pairs. A day is -1 if unknown, or `span` for any after the last rating."""

    indptr: np.ndarray
    items: np.ndarray
    values: np.ndarray
    folds: np.ndarray
    days: np.ndarray


class Shared(NamedTuple):
    """By item: (bias, drift), factors and second factors, which a variant may lack. Then the periods' biases."""

    terms: np.ndarray
    factors: np.ndarray
    second: np.ndarray
    periods: np.ndarray


@vector_kernel
def gradient(
    entries: Entries,
    fold: int,
    span: int,
    same_day: bool,
    users: np.ndarray,
    shared: Shared,
    of_users: np.ndarray,
    of_shared: Shared,
    predicted: np.ndarray,
) -> tuple[float, float]:
    """Add to the gradients of half the squared error, and fill `predicted`. A row of `users` is (bias, drift, factors).

    Returns the squared error in training and in the held-out fold. Without `same_day`, only training uses days' biases.
    """
    rank, longest = shared.factors.shape[1], np.max(np.diff(entries.indptr))
    taste, pull = np.empty(rank, np.float32), np.empty(rank, np.float32)
    drifts, by_day, training, held = np.empty(longest, np.float32), np.zeros((span + 2, 2), np.float32), 0.0, 0.0
    for user in range(len(users)):
        first, last, own, of_own = entries.indptr[user], entries.indptr[user + 1], users[user], of_users[user]
        items, values, folds = entries.items[first:last], entries.values[first:last], entries.folds[first:last]
        days, guesses = entries.days[first:last], predicted[first:last]
        scale = _taste(items, folds, fold, own[2:], shared.second, taste)
        _drifts(days, folds, fold, drifts)
        for at in range(len(items)):
            item, day = items[at], days[at]
            guesses[at] = own[0] + shared.terms[item, 0] + dot(taste, shared.factors[item])
            if day >= 0:
                guesses[at] += own[1] * drifts[at] + shared.terms[item, 1] * _date(day, span)
                guesses[at] += shared.periods[_period(day, span)]
                if _trains(folds[at], fold):
                    by_day[day, 0] += values[at] - guesses[at]
                    by_day[day, 1] += ONE
        pull[:] = 0
        for at in range(len(items)):
            item, day, trains = items[at], days[at], _trains(folds[at], fold)
            day_bias = by_day[day, 0] / (by_day[day, 1] + DAY_PENALTY) if trains or same_day else ZERO
            guesses[at] += day_bias
            error = guesses[at] - values[at]
            if not trains:
                held += float(error * error) * (folds[at] == fold)
                continue
            training += error * (error - day_bias)  # which adds the day's penalty
            of_own[0] += error
            of_shared.terms[item, 0] += error
            if day >= 0:
                of_own[1] += error * drifts[at]
                of_shared.terms[item, 1] += error * _date(day, span)
                of_shared.periods[_period(day, span)] += error
            _add(pull, error, shared.factors[item])
            _add(of_shared.factors[item], error, taste)
        _add(of_own[2:], ONE, pull)
        for at in range(len(items)):
            by_day[days[at], 0] = by_day[days[at], 1] = ZERO
            if shared.second.shape[1] and _trains(folds[at], fold):
                _add(of_shared.second[items[at]], scale, pull)
    return training, held


@vector_step
def _trains(own_fold: int, fold: int) -> bool:
    return own_fold != fold and own_fold != PAIR


@vector_step
def _date(day: int, span: int) -> np.float32:
    return np.float32(2 * day - span) / np.float32(span)


@vector_step
def _period(day: int, span: int) -> int:
    return int(np.float32(min(day, span - 1)) * np.float32(PERIODS - 0.001) / np.float32(span))


@vector_step
def _add(total: np.ndarray, weight: np.float32, vector: np.ndarray) -> None:
    for f in range(len(vector)):
        total[f] += weight * vector[f]


@vector_step
def _taste(
    items: np.ndarray, folds: np.ndarray, fold: int, own: np.ndarray, second: np.ndarray, taste: np.ndarray
) -> np.float32:
    """Fill `taste` with the user's whole factors. Returns 1/√count."""
    count = 0
    taste[:] = 0
    for at in range(len(items) if second.shape[1] else 0):
        if _trains(folds[at], fold):
            _add(taste, ONE, second[items[at]])
            count += 1
    scale = np.float32(max(count, 1) ** -0.5)
    for f in range(len(taste)):
        taste[f] = own[f] + scale * taste[f]
    return scale


@vector_step
def _drifts(days: np.ndarray, folds: np.ndarray, fold: int, drifts: np.ndarray) -> None:
    total, count = 0.0, 0
    for at in range(len(days)):
        if days[at] >= 0 and _trains(folds[at], fold):
            total, count = total + days[at], count + 1
    for at in range(len(days)):
        years = np.float32((days[at] - total / count) / 365) if count else ZERO
        drifts[at] = np.copysign(np.sqrt(abs(years)), years)


@vector_kernel
def adam(state: np.ndarray, slope: np.ndarray, penalties: np.ndarray, rate: float, step: int) -> float:
    """Move the parameters `state[0]` against `slope` plus their columns' penalties. `state[1:]` holds the two moments.

    Returns the penalty before the move.
    """
    first, second = np.float32(rate / (1 - 0.8**step)), np.float32(1 / (1 - 0.98**step))
    total = 0.0
    for row in range(slope.shape[0]):
        values, mean, square, own = state[0, row], state[1, row], state[2, row], slope[row]
        penalty = ZERO
        for at in range(len(own)):
            full = own[at] + penalties[at] * values[at]
            penalty += penalties[at] * values[at] * values[at]
            mean[at] += np.float32(0.2) * (full - mean[at])
            square[at] += np.float32(0.02) * (full * full - square[at])
            # The floor makes a small gradient take a plain step, so that rounding is never blown up.
            values[at] -= first * mean[at] / (np.sqrt(second * square[at]) + np.float32(0.1) * penalties[at])
        total += float(penalty)
    return total
