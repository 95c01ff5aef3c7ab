"""Compressed sparse rows, and rearranging them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tastegraph.kernels.jit import kernel


class Rows(NamedTuple):
    """Row r holds the columns `indices[indptr[r]:indptr[r + 1]]`, ascending, with their `values`."""

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    @property
    def height(self) -> int:
        return len(self.indptr) - 1


def offsets(counts: np.ndarray) -> np.ndarray:
    """The running total of `counts`, from 0."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def row_of_each(indptr: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))


def compress(row: np.ndarray, column: np.ndarray, values: np.ndarray, height: int) -> Rows:
    """Rows from entries. Entries of one row keep their order."""
    indptr = offsets(np.bincount(row, minlength=height))
    rows = Rows(indptr, np.empty(len(row), np.int32), np.empty(len(row), np.float32))
    _scatter(row, column, values, indptr[:-1].copy(), rows.indices, rows.values)
    return rows


def order_by(numbers: np.ndarray, limit: int) -> np.ndarray:
    """The stable order of numbers below `limit`, in linear time."""
    return compress(numbers, np.arange(len(numbers), dtype=np.int32), np.zeros(len(numbers), np.float32), limit).indices


def transpose(rows: Rows, width: int) -> Rows:
    """The columns of `rows` as rows, each ascending."""
    return compress(rows.indices, row_of_each(rows.indptr), rows.values, width)


def cut(rows: Rows, start: int, stop: int) -> Rows:
    first, last = rows.indptr[start], rows.indptr[stop]
    return Rows(rows.indptr[start : stop + 1] - first, rows.indices[first:last], rows.values[first:last])


def take(rows: Rows, chosen: np.ndarray) -> Rows:
    """The chosen rows, in their order."""
    at, indptr = entries_of(rows.indptr, chosen)
    return Rows(indptr, rows.indices[at], rows.values[at])


def entries_of(indptr: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of the chosen rows' entries, and those rows' own `indptr`."""
    sizes = indptr[chosen + 1] - indptr[chosen]
    return np.repeat(indptr[chosen], sizes) + places(sizes), offsets(sizes)


def first_of_each(rows: Rows, count: int) -> Rows:
    """At most `count` entries of each row."""
    return select(rows, places(np.diff(rows.indptr)) < count)


def as_scipy(rows: Rows, width: int | None = None) -> Any:
    return sparse.csr_matrix(rows[::-1], (rows.height, width or rows.indices.max(initial=0) + 1))


def of_scipy(matrix: Any) -> Rows:
    matrix.sort_indices()
    return Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(np.float32))


def stack(pieces: Sequence[Rows]) -> Rows:
    """One below the other."""
    indptr = offsets(np.concatenate([np.diff(rows.indptr) for rows in pieces]))
    return Rows(
        indptr, np.concatenate([rows.indices for rows in pieces]), np.concatenate([rows.values for rows in pieces])
    )


def without_zeros(rows: Rows) -> Rows:
    return rows if rows.values.all() else select(rows, rows.values != 0)


def select(rows: Rows, kept: np.ndarray) -> Rows:
    """The entries where `kept` is true."""
    return Rows(offsets(kept)[rows.indptr], rows.indices[kept], rows.values[kept])


def find(rows: Rows, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """The place of each (row, column) among the entries, or -1."""
    keys, wanted = row_of_each(rows.indptr).astype(np.int64) << 32 | rows.indices, row.astype(np.int64) << 32 | column
    place = np.searchsorted(keys, wanted)
    return np.where((np.append(keys, -1)[place] == wanted) & (column >= 0), place, -1)


def places(sizes: np.ndarray) -> np.ndarray:
    """0, 1, 2… within each run of these sizes."""
    return np.arange(sizes.sum()) - np.repeat(offsets(sizes)[:-1], sizes)


def runs_within(cost: np.ndarray, limit: float) -> np.ndarray:
    """Cuts that keep each run of rows within `limit`, unless one row alone passes it."""
    total, cuts = offsets(cost), [0]
    while cuts[-1] < len(cost):
        cuts.append(max(cuts[-1] + 1, int(np.searchsorted(total, total[cuts[-1]] + limit, "right")) - 1))
    return np.array(cuts)


def rows_reaching(rows: Rows, bounds: np.ndarray) -> list[np.ndarray]:
    """For each range of columns between `bounds`, the rows that have an entry in it."""
    ranges, row = _ranges_reached(rows.indptr, rows.indices, bounds)
    return np.split(
        row[order_by(ranges, len(bounds) - 1)], np.cumsum(np.bincount(ranges, minlength=len(bounds) - 1))[:-1]
    )


@kernel
def _ranges_reached(indptr: np.ndarray, indices: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    most, count = min(len(indices), len(indptr) * len(bounds)), 0
    ranges, rows = np.empty(most, np.int32), np.empty(most, np.int32)
    for row in range(len(indptr) - 1):
        reached = -1
        for column in indices[indptr[row] : indptr[row + 1]]:
            if column >= bounds[reached + 1]:
                while column >= bounds[reached + 1]:
                    reached += 1
                ranges[count], rows[count] = reached, row
                count += 1
    return ranges[:count], rows[:count]


@kernel
def _scatter(
    row: np.ndarray, column: np.ndarray, values: np.ndarray, free: np.ndarray, indices: np.ndarray, placed: np.ndarray
) -> None:
    for entry in range(len(row)):
        at = free[row[entry]]
        indices[at], placed[at] = column[entry], values[entry]
        free[row[entry]] = at + 1
