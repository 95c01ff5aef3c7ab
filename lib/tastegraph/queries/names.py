"""Matching what a user typed to names, despite case, accents and typos."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz, process

CLOSE, WORDS, PART = 70, 85, 0.8
"""The least score of a match; the score of a name that has the text at the start of a word; a part's discount."""


def fold(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without case, accents, curly quotes or outer spaces."""
    return pa.chunked_array([_fold_chunk(chunk) for chunk in texts.chunks], texts.type)


def _fold_chunk(texts: pa.Array) -> pa.Array:
    accented = pc.invert(pc.string_is_ascii(texts)).fill_null(False)
    plain = pc.replace_substring_regex(pc.utf8_normalize(texts.filter(accented), "NFKD"), "[\u0300-\u036f]", "")
    plain = pc.replace_substring_regex(plain, "[\u2018\u2019\u02bc]", "'")
    plain = pc.replace_substring_regex(plain, "[\u201c\u201d]", '"')
    return pc.utf8_trim_whitespace(pc.utf8_lower(pc.replace_with_mask(texts, accented, plain)))


def folded(text: str) -> str:
    return _fold_chunk(pa.array([text.encode(errors="replace").decode()]))[0].as_py()


def closeness(text: str, names: pa.ChunkedArray) -> np.ndarray:
    """How well each folded name fits a folded text: 100 if it is the same, and 0 if it is not close."""
    listed = names.fill_null("").to_pylist()
    scores = process.cdist([text], listed, scorer=fuzz.ratio, score_cutoff=CLOSE, workers=-1)[0]
    if len(text) > 1:
        starts = pc.match_substring_regex(names, r"(^|[^\pL\pN])" + re.sub(r"([^\w\s\x80-\U0010ffff])", r"\\\1", text))
        scores = np.maximum(scores, WORDS * starts.fill_null(False).to_numpy(zero_copy_only=False))
    if len(text) > 5 and scores.max(initial=0) < WORDS:  # a misspelt part of a longer name
        longer = np.flatnonzero(pc.utf8_length(names).fill_null(0).to_numpy() > len(text))
        parts = process.cdist(
            [text], [listed[row] for row in longer], scorer=fuzz.partial_ratio, score_cutoff=80, workers=-1
        )
        scores[longer] = np.maximum(scores[longer], PART * parts[0])
    return scores.round()
