"""The one spelling of an id, and the one order of ids that ties fall back on. This module needs no Spark."""

import re
import unicodedata
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

FLOAT_SPELLING = r"-?(?:0|[1-9][0-9]*)\.0+|-?[1-9](?:\.[0-9]+E[0-9]{1,2}|(?:\.[0-9]+)?[eE]\+[0-9]{1,2})"
"""How pandas, R, Java and spreadsheets save an integer that passed through a float. `1e5` is none of these."""
_CHARACTER_REPLACEMENTS = str.maketrans(
    {
        **dict.fromkeys("\ufeff\u200b\u200e\u200f\u2060\u00ad", ""),
        **dict.fromkeys("\u00a0\u202f", " "),
        **dict.fromkeys("\u2018\u2019\u02bc", "'"),
        **dict.fromkeys("\u201c\u201d", '"'),
    }
)


def normalize_name(text: str) -> str:
    """Return `text` with composed accents and straight quotes, and without invisible marks or outer white space."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_CHARACTER_REPLACEMENTS))
    return text.strip()


def normalize_id(text: str) -> str:
    """As `normalize_name`, with `7.0` as `7`. Case and leading zeros are kept, so `007` is not `7`."""
    text = normalize_name(text)
    if re.fullmatch(FLOAT_SPELLING, text) and (number := Decimal(text)) == int(number):
        return str(int(number))
    return text


def order(ids: pa.Array | pa.ChunkedArray, *first: np.ndarray) -> np.ndarray:
    """Positions sorted by the keys `first`, then by id: shorter text first, then by bytes.

    Whole numbers then sort alike whether a file gave them as integers or as text.
    """
    text = ids.cast(pa.string())
    keys = pa.table([*first, pc.binary_length(text), text], [str(place) for place in range(len(first) + 2)])
    return pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy().astype(np.int64)
