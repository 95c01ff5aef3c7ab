"""Slow, plain versions of the kernels."""

from collections import Counter

import numpy as np
from scipy.stats import chi2_contingency


def llr(both, a, b, users):
    table = [[both, a - both], [b - both, users - a - b + both]]
    return chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic


def least_squares(plays, other, alpha, regularization):
    """Each row's exact ALS factors, given the other side's."""
    other, solved = other.astype(np.float64), []
    for row in plays:
        confidence = 1 + alpha * np.log1p(row.astype(np.float64))
        system = other.T * confidence @ other + regularization * np.eye(other.shape[1])
        solved.append(np.linalg.solve(system, other.T @ (confidence * (row > 0))))
    return np.array(solved)


def best_items(scores, candidates, artists, per_artist, top):
    """Go down the full ranking, passing over artists who are at the cap."""
    listed, seen = [], Counter()
    for item in sorted(np.flatnonzero(candidates), key=lambda item: (-scores[item], item)):
        seen[artists[item]] += 1
        if artists[item] < 0 or seen[artists[item]] <= per_artist:
            listed.append(item)
    return listed[:top]


def squares(grades, user, item):
    """Every path user – j – v – item, as (j, v, configuration). A grade of -1 is no edge, and an odd grade is love."""
    return [
        (j, v, 4 * (grades[user, j] & 1) + 2 * (grades[v, j] & 1) + (grades[v, item] & 1))
        for j in np.flatnonzero(grades[user] >= 0)
        for v in np.flatnonzero((grades[:, j] >= 0) & (grades[:, item] >= 0))
        if j != item and v != user
    ]
