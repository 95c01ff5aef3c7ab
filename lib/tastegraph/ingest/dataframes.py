"""Validates the DataFrames that a caller hands to a job's function, and gives them one row for each key.

A run needs none of this, since `ingest` wrote its tables that way.
"""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.errors import UserError
from tastegraph.ingest import cleaning
from tastegraph.ingest.headers import get_header_key, get_synonyms
from tastegraph.ingest.schema import ID_COLUMNS
from tastegraph.ingest.values import FLOAT_TYPES, INTEGER_TYPES
from tastegraph.session import require_classic_session

NUMERIC_COLUMNS = ("plays", "rating")


def require_columns[Rows: DataFrame | None](rows: Rows, parameter: str, *columns: str) -> Rows:
    """Return `rows`, which may be None. `parameter` is its name in the caller's signature."""
    if rows is None:
        return rows
    require_classic_session(rows.sparkSession)
    for column in columns:
        if column not in rows.columns:
            candidates = _find_synonyms(rows, column, parameter)
            advice = f'.withColumnRenamed("{candidates[0]}", "{column}")' if candidates else "withColumnRenamed"
            raise UserError(
                f"`{parameter}` has no column `{column}` (found: {', '.join(rows.columns)}). "
                f"Add it, or rename one with {advice}."
            )
    return rows


def prepare_plays(plays: DataFrame, parameter: str = "plays") -> DataFrame:
    """Return (user, item, plays), with any `first_time` and `last_time`. Rows of one pair add up."""
    if "plays" not in plays.columns and not _find_synonyms(plays, "plays", parameter):
        plays = plays.withColumn("plays", F.lit(1).cast("bigint"))
    _validate_values(plays, parameter, ["user", "item", "plays"])
    times = {"first_time": F.min, "last_time": F.max}
    time_columns = [aggregate(column).alias(column) for column, aggregate in times.items() if column in plays.columns]
    return plays.groupBy("user", "item").agg(F.sum("plays").alias("plays"), *time_columns)


def prepare_ratings(ratings: DataFrame, parameter: str = "ratings") -> DataFrame:
    """Return (user, item, rating, time), with each pair's latest rating."""
    _validate_values(ratings, parameter, ["user", "item", "rating"])
    return cleaning.select_latest_ratings(ratings)


def prepare_edges(edges: DataFrame) -> DataFrame:
    if "rating" in edges.columns:
        return prepare_ratings(edges, "edges")
    return prepare_plays(require_columns(edges, "edges", "user", "item", "plays"), "edges").where(F.col("plays") > 0)


def prepare_pairs(pairs: DataFrame) -> DataFrame:
    _validate_values(pairs, "pairs", ["user", "item"])
    return cleaning.deduplicate_pairs(pairs)


def prepare_metadata(rows: DataFrame | None, input_name: str) -> DataFrame | None:
    """Return `items` or `users` with one row for each id, and only the columns that it had."""
    if rows is None:
        return None
    require_columns(rows, input_name, input_name.removesuffix("s"))
    deduplicated = cleaning.deduplicate_metadata(rows, input_name)
    return deduplicated.select(*(column for column in deduplicated.columns if column in rows.columns))


def _find_synonyms(rows: DataFrame, column: str, parameter: str) -> list[str]:
    return [name for name in rows.columns if get_header_key(name) in get_synonyms(column, parameter)]


def _validate_values(rows: DataFrame, parameter: str, columns: Sequence[str]) -> None:
    """Check on the driver what would otherwise fail in a worker, with its traceback."""
    require_columns(rows, parameter, *columns)
    dtypes = dict(rows.dtypes)
    is_invalid = F.lit(False)
    for column in columns:
        dtype = dtypes[column]
        expected_types = (*INTEGER_TYPES, "decimal", *(("string",) if column in ID_COLUMNS else FLOAT_TYPES))
        if not dtype.startswith(expected_types):
            description = "integers or strings" if column in ID_COLUMNS else "numbers"
            raise UserError(f"The column `{column}` of `{parameter}` must hold {description}, got {dtype}. Cast it.")
        is_invalid |= F.col(column).isNull()
        if column in NUMERIC_COLUMNS:
            is_invalid |= ~(F.abs(F.col(column).cast("double")) < float("inf"))
    if "plays" in columns:
        is_invalid |= F.col("plays") < 0
    for row in rows.where(is_invalid).select(*columns).head(1):
        raise UserError(f"`{parameter}` has a missing, negative or infinite value, in {row.asDict()}. Drop such rows.")
