"""Love and hate on the edges of the rating graph. A grade is 1 for love or 0 for hate, plus 2 if it is strong."""

from typing import NamedTuple

import numpy as np

from tastegraph.kernels.jit import kernel
from tastegraph.kernels.sparse import Rows

LOVE, STRONG = 1, 2
LEVEL = np.array([1, 2, 0, 3])
"""Each grade's place from strong hate to strong love."""


class Scale(NamedTuple):
    lowest: float
    love_from: float
    highest: float


def graded(rows: Rows, scale: Scale | None) -> Rows:
    """Grades for ratings on a scale, or for plays against each user's own. The outer half of each side is strong."""
    if scale is None:
        grades = np.empty(len(rows.values), np.float32)
        _by_quartiles(rows, grades)
        return rows._replace(values=grades)
    love = rows.values >= np.float32(scale.love_from)
    high, low = (scale.love_from + scale.highest) / 2, (scale.lowest + scale.love_from) / 2
    strong = np.where(love, rows.values > high, rows.values < low)
    return rows._replace(values=(love + STRONG * strong).astype(np.float32))


@kernel
def add_grades(counts: np.ndarray, owner: np.ndarray, grades: np.ndarray) -> None:
    """Count the edges of each grade (column) that each user or item (row) has."""
    for edge in range(len(owner)):
        counts[owner[edge], int(grades[edge])] += 1


@kernel
def _by_quartiles(rows: Rows, grades: np.ndarray) -> None:
    for row in range(len(rows.indptr) - 1):
        first, count = rows.indptr[row], rows.indptr[row + 1] - rows.indptr[row]
        ordered = np.sort(rows.values[first : first + count])
        for at in range(first, first + count):
            # No value lies between the two middle ones, so the upper one stands for the median.
            value, median = rows.values[at], ordered[count // 2]
            if value >= median:
                grades[at] = LOVE + STRONG * (value > median and value >= ordered[3 * count // 4])
            else:
                grades[at] = STRONG * (value < ordered[count // 4])
