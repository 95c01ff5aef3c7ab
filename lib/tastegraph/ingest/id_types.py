"""Gives the ids of every input the types that the main log has, so that inputs join on the text of an id."""

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from tastegraph.ingest.schema import ID_COLUMNS, MAIN_LOGS, USER_COLUMNS
from tastegraph.ingest.values import INTEGER_TYPES


def choose_id_types(tables: Mapping[str, DataFrame]) -> dict[str, str]:
    """Return the type of each id column: the main log's, widened until it holds the ratings and the canonical ids."""
    logs = [tables[name] for name in MAIN_LOGS if name in tables]
    id_types = {}
    for column in ("user", "item"):
        dtype = dict(logs[0].dtypes).get(column, "string")
        other_ids = [log.select(column) for log in logs[1:] if column in log.columns]
        if column == "item" and "aliases" in tables:
            other_ids.append(tables["aliases"].select(F.col("canonical_item").alias(column)))
        for ids in other_ids:
            if dtype not in ("string", ids.dtypes[0][1]):
                dtype = "bigint" if dtype in INTEGER_TYPES else dtype
                dtype = "string" if count_unconvertible_rows(ids, {column: dtype}) else dtype
        id_types[column] = dtype
    return {column: id_types["user" if column in USER_COLUMNS else "item"] for column in ID_COLUMNS}


def convert_ids(rows: DataFrame, id_types: Mapping[str, str]) -> DataFrame:
    """A row is left out if its id has no value of the type that reads the same, as `007` and `x` have no integer."""
    if columns := _list_differing_columns(rows, id_types):
        rows = rows.where(_is_convertible(columns))
        rows = rows.withColumns(
            {column: F.col(column).cast("string").try_cast(dtype) for column, dtype in columns.items()}
        )
    return rows


def count_unconvertible_rows(rows: DataFrame, id_types: Mapping[str, str]) -> int:
    columns = {column: dtype for column, dtype in _list_differing_columns(rows, id_types).items() if dtype != "string"}
    return rows.where(~_is_convertible(columns)).count() if columns else 0


def _list_differing_columns(rows: DataFrame, id_types: Mapping[str, str]) -> dict[str, str]:
    return {column: id_types[column] for column, dtype in rows.dtypes if id_types.get(column, dtype) != dtype}


def _is_convertible(id_types: Mapping[str, str]) -> Column:
    is_convertible = F.lit(True)
    for column, dtype in id_types.items():
        text = F.col(column).cast("string")
        is_convertible &= text.try_cast(dtype).cast("string").eqNullSafe(text)
    return is_convertible
