"""Turns a value of any input, in any format, into an id."""

from collections.abc import Callable

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F

from tastegraph.ids import FLOAT_SPELLING, normalize_id, normalize_name

ROUNDED_NUMBER = r"^\s*-?\d(?:(?:[.,]\d+)?[eE]\+(?:1[1-9]|[2-9]\d)|\.\d+E(?:1[6-9]|[2-9]\d))\s*$"
"""A long integer as a spreadsheet or a float prints it, such as `1.23457E+11`. Its last digits are lost."""


def normalize_id_column(text: Column) -> Column:
    return _map_distinct_texts(normalize_id, text)


def normalize_name_column(text: Column) -> Column:
    return _map_distinct_texts(normalize_name, text)


def needs_normalization(text: Column) -> Column:
    """Return false where `normalize_id` cannot change the text. This is far cheaper than calling Python."""
    has_outer_control = (text < "!") | text.endswith("\t") | text.endswith("\n") | text.endswith("\r")
    is_float = may_be_float(text) & text.rlike(f"^(?:{FLOAT_SPELLING})$")
    return (text != "") & ((F.length(text) != F.octet_length(text)) | has_outer_control | is_float)


def may_be_float(text: Column) -> Column:
    """A quick test that spares most ids a regular expression."""
    return text.contains(".") | text.contains("+")


def get_loose_key(text: Column) -> Column:
    """Return what two spellings share if a spreadsheet or a person may have made one from the other.

    That ignores case, outer quotes, a number's leading zeros and thousands marks, and a UUID's hyphens.
    """
    key = F.btrim(F.lower(text), F.lit("'\"={}"))
    is_number = key.rlike(r"^\d[\d, ]*$")
    is_uuid = (F.length(key) == 36) & key.rlike("^[0-9a-f-]+$")
    return (
        F.when(is_number, F.regexp_replace(key, r"^0+(?=\d)|[, ]", ""))
        .when(is_uuid, F.replace(key, F.lit("-")))
        .otherwise(key)
    )


def _map_distinct_texts(function: Callable[[str], str], text: Column) -> Column:
    def map_array(texts: pa.Array) -> pa.Array:
        encoded = texts.dictionary_encode()
        results = [function(value) for value in encoded.dictionary.to_pylist()]
        return pa.array(results, pa.string()).take(encoded.indices)

    return F.arrow_udf(map_array, "string")(F.make_valid_utf8(text))  # type: ignore[call-overload]
