"""From kernels' padded lists of numbers to a table's rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph.blocks.files import coded
from tastegraph.kernels.sparse import offsets, places


def in_id_order(ids: pa.Array, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The list and the place of each row. The order of the lists' ids lets a look-up skip row groups."""
    by_id = pc.sort_indices(ids).to_numpy().astype(np.int64)
    return np.repeat(by_id, sizes[by_id]), places(sizes[by_id])


def id_lists(numbers: np.ndarray, ids: pa.Array) -> pa.ListArray:
    """A list of ids for each row of `numbers`, which is padded with -1."""
    given = numbers >= 0
    ends = offsets(sum(given.T, np.zeros(len(given), np.int32))).astype(np.int32)
    return pa.ListArray.from_arrays(ends, coded(ids, numbers[given]))
