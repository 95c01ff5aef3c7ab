from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fixtures import as_rows, matrices
from tastegraph.kernels.sparse import rows_reaching


@given(matrices, st.lists(st.floats(0, 1), max_size=5))
def test_each_range_of_columns_is_reached_by_the_rows_with_an_entry_in_it(plays, cuts):
    bounds = (np.array([0, *sorted(cuts), 1]) * plays.shape[1]).astype(np.int64)
    expected = [np.flatnonzero(plays[:, low:high].any(1)).tolist() for low, high in pairwise(bounds)]
    assert [rows.tolist() for rows in rows_reaching(as_rows(plays), bounds)] == expected
