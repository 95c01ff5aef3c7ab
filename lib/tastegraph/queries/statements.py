"""SQL that points an engine at a run's tables. Names and paths go in as quoted text."""

import re
from collections.abc import Iterator

from tastegraph.errors import UserError
from tastegraph.globs import literal
from tastegraph.queries.published import Published
from tastegraph.records import Table

TRINO_TYPES = {"string": "varchar", "int": "integer", "float": "real", "timestamp": "timestamp"}


def statements(published: Published, engine: str) -> list[str]:
    writers = {"duckdb": _duckdb, "spark": _spark, "trino": _trino}
    if engine not in writers:
        raise UserError(f"There is no engine {engine!r}. Choose {', '.join(writers)}.")
    tables = published.manifest.tables.items()
    return [
        line for name, table in tables for line in writers[engine](name, table, f"{published.location}/{table.path}")
    ]


def _duckdb(name: str, table: Table, path: str) -> Iterator[str]:
    pattern = re.sub(r"([\[*?])", r"[\1]", re.sub(r"^s3[an]:", "s3:", path)).replace("'", "''")
    yield f"""CREATE OR REPLACE VIEW "{name}" AS FROM read_parquet('{pattern}/*.parquet', hive_partitioning = false);"""


def _spark(name: str, table: Table, path: str) -> Iterator[str]:
    uri = f"file:{path}" if path.startswith("/") else re.sub(r"^s3:", "s3a:", path)
    quoted = re.sub(r"([\\'])", r"\\\1", literal(uri))
    yield f"CREATE OR REPLACE TEMPORARY VIEW `{name}` USING parquet OPTIONS (path '{quoted}');"


def _trino(name: str, table: Table, path: str) -> Iterator[str]:
    """For the Hive connector, where dropping an external table leaves its files."""
    kinds = (re.sub(r"\w+", lambda word: TRINO_TYPES.get(word[0], word[0]), kind) for kind in table.columns.values())
    columns = ", ".join(f'"{column}" {kind}' for column, kind in zip(table.columns, kinds, strict=True))
    location = (f"file://{path}" if path.startswith("/") else path).replace("'", "''")
    yield f'DROP TABLE IF EXISTS "{name}";'
    yield (
        f'CREATE TABLE "{name}" ({columns.replace("<", "(").replace(">", ")")}) '
        f"WITH (external_location = '{location}', format = 'PARQUET');"
    )
