"""Parses a field into an id, a name, a count or a number, or gives the reason to reject its row."""

from collections.abc import Callable
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from tastegraph.ingest.ids import ROUNDED_NUMBER, may_be_float
from tastegraph.ingest.schema import ID_COLUMNS

INTEGER_TYPES = ("tinyint", "smallint", "int", "bigint")
FLOAT_TYPES = ("float", "double")
MAX_ID_BYTES = 1000
DATABASE_NULL = "\\N"
"""How Hive, MySQL and PostgreSQL export a null."""
PARSED_PREFIX = "parsed_"
FALSE_WORDS = ("false", "f", "no", "n", "0", "0.0", "public")


class ParsedField(NamedTuple):
    value: Column
    error: Column
    """The reason to reject the row, or null. It reads the value from `get_parsed_column`, so that is computed once."""


def get_parsed_column(column: str) -> Column:
    return F.col(f"{PARSED_PREFIX}{column}")


def parse_field(column: str, dtype: str) -> ParsedField:
    """`column` is one of an input's columns other than a time, and `dtype` is the type that the file gave it."""
    parser = _parse_id if column in ID_COLUMNS else PARSERS.get(column, _parse_name)
    return parser(F.col(column), dtype, column)


def is_missing(field: Column, dtype: str) -> Column:
    if dtype in FLOAT_TYPES:
        return field.isNull() | field.isNaN()
    return field.isNull() | F.trim(field).isin("", DATABASE_NULL) if dtype == "string" else field.isNull()


def parse_number(field: Column, dtype: str) -> Column:
    """Return a finite double, or null. Java's own parser would also take `5d` and `0x1p3`."""
    if dtype != "string":
        number = field.try_cast("double")
        return F.when(F.abs(number) < float("inf"), number)
    # A comma before three digits may be a thousands mark, so it is not read.
    is_number = field.rlike(r"^\s*[-+]?(?=[.,]?\d)\d{0,99}(?:\.\d*|,(?!\d{3}\s*$)\d*)?(?:[eE][-+]?\d\d?)?\s*$")
    return F.when(is_number, F.replace(field, F.lit(","), F.lit(".")).try_cast("double"))


def convert_to_text(field: Column, dtype: str) -> Column:
    """Return the text of a field that is stored as bytes or as a decimal with a fraction. Other types stay."""
    if dtype == "binary":
        text = field.cast("string")
        return F.when(F.is_valid_utf8(text), text).otherwise(F.lower(F.hex(field)))
    return field.cast("string") if dtype.startswith("decimal") and not dtype.endswith(",0)") else field


def _no_error() -> Column:
    return F.lit(None).cast("string")


def _parse_id(field: Column, dtype: str, column: str) -> ParsedField:
    error = F.when(is_missing(field, dtype), f"{column} is missing")
    if dtype in FLOAT_TYPES:  # pandas saves an integer column with gaps as floats.
        is_exact = (field % 1 == 0) & (F.abs(field) <= (2**53 if dtype == "double" else 2**24))
        return ParsedField(field.try_cast("bigint"), error.when(~is_exact, f"{column} is not a whole number"))
    if dtype in INTEGER_TYPES or dtype.startswith("decimal"):
        return ParsedField(field, error)
    text = F.trim(field.cast("string"))
    error = error.when(F.octet_length(text) > MAX_ID_BYTES, f"{column} is over {MAX_ID_BYTES} bytes")
    return ParsedField(text, error.when(is_rounded_number(text), f"{column} is a number that has lost digits"))


def is_rounded_number(text: Column) -> Column:
    return may_be_float(text) & text.rlike(ROUNDED_NUMBER)


def _parse_name(field: Column, dtype: str, column: str) -> ParsedField:
    text = (
        F.when(field % 1 == 0, field.try_cast("bigint").cast("string"))
        if dtype in FLOAT_TYPES
        else field.cast("string")
    )
    name = F.when(~is_missing(field, dtype), F.trim(text))
    is_required = column in ("tag", "campaign")
    return ParsedField(name, F.when(name.isNull(), f"{column} is missing") if is_required else _no_error())


def _parse_count(field: Column, dtype: str, column: str) -> ParsedField:
    if dtype in INTEGER_TYPES:
        count = field.cast("bigint")
    else:
        number = parse_number(field, dtype)
        count = F.when(number % 1 == 0, number.try_cast("bigint"))
        if dtype == "string":
            count = F.coalesce(field.try_cast("bigint"), F.when(~_has_thousands_point(field), count))
    parsed_count = get_parsed_column(column)
    error = F.when(is_missing(field, dtype), f"{column} is missing").when(
        parsed_count.isNull(), f"{column} is not a whole number"
    )
    return ParsedField(count, error.when(parsed_count < 0, f"{column} is negative"))


def _has_thousands_point(text: Column) -> Column:
    """In much of the world, `215.000` is a whole number of thousands."""
    return text.contains(".") & text.rlike(r"^\s*[1-9]\d{0,2}\.\d{3}\s*$")


def _parse_rating(field: Column, dtype: str, column: str) -> ParsedField:
    number = parse_number(field, dtype)
    error = F.when(is_missing(field, dtype), f"{column} is missing").when(
        get_parsed_column(column).isNull(), f"{column} is not a number"
    )
    return ParsedField(number, error)


def _parse_amount(field: Column, dtype: str, column: str) -> ParsedField:
    number = parse_number(field, dtype)
    parsed_number = get_parsed_column(column)
    is_unreadable = parsed_number.isNull() & ~is_missing(field, dtype)
    error = F.when(is_unreadable, f"{column} is not a number").when(parsed_number < 0, f"{column} is negative")
    if column == "ms_played" and dtype == "string":
        error = error.when(_has_thousands_point(field), f"{column} is ambiguous")
    return ParsedField(number, error)


def _parse_age(field: Column, dtype: str, column: str) -> ParsedField:
    """A band such as `13-17` or `under 18` gives an age inside it, so that a minor does not pass as of unknown age."""
    number = parse_number(field, dtype)
    if dtype == "string":
        first_number = F.regexp_extract(field, r"^\D*(\d{1,3})(?:\s*[-–+a-zA-Z].*)?$", 1).try_cast("double")
        is_upper_bound = field.rlike(r"(?i)^\s*(<(?!=)|under|below|u\d)")
        number = F.coalesce(
            number,
            F.when(is_upper_bound, first_number - 1).otherwise(F.greatest(first_number, F.when(first_number == 0, 1))),
        )
    return ParsedField(F.when(number.between(1, 120), number.cast("int")), _no_error())


def _parse_private(field: Column, dtype: str, column: str) -> ParsedField:
    """Any value that does not plainly say no means yes."""
    is_private = ~F.lower(F.trim(field.cast("string"))).isin(*FALSE_WORDS)
    return ParsedField(F.when(~is_missing(field, dtype), is_private), _no_error())


PARSERS: dict[str, Callable[[Column, str, str], ParsedField]] = {
    "plays": _parse_count,
    "impressions": _parse_count,
    "clicks": _parse_count,
    "rating": _parse_rating,
    "weight": _parse_amount,
    "ms_played": _parse_amount,
    "seconds_played": _parse_amount,
    "age": _parse_age,
    "private": _parse_private,
}
