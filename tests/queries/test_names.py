import re
import unicodedata

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from tastegraph.queries.names import fold

NAMES = st.none() | st.text("aB é\u0301Öﬁ坂", max_size=4)


def plainly(name):
    return name and re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)).lower().strip()


@given(st.lists(st.lists(NAMES, max_size=5), max_size=3), st.sampled_from([pa.string(), pa.large_string()]))
def test_names_with_and_without_accents_fold_in_their_places(chunks, type):
    assert fold(pa.chunked_array(chunks, type)).to_pylist() == [plainly(name) for chunk in chunks for name in chunk]
