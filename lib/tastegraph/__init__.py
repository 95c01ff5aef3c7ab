"""Related artists, genre profiles and recommendations from listening logs, on Spark.

`run` builds and publishes the tables. `open` answers questions from them, without Java.
"""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tastegraph.errors import UserError

if TYPE_CHECKING:
    from tastegraph.ingest.check import check
    from tastegraph.ingest.sample import sample
    from tastegraph.queries.answers import open
    from tastegraph.runner import publish, run
    from tastegraph.settings import Settings

__all__ = ["Settings", "UserError", "check", "open", "publish", "run", "sample"]

# `lit` and `mapInArrow` give this warning, though they pass nothing through pandas.
warnings.filterwarnings(
    "ignore", "PySpark does not yet fully support pandas", module="pyspark.(testing.utils|sql.pandas.functions)"
)

_HOMES = {
    "open": "queries.answers",
    "run": "runner",
    "publish": "runner",
    "check": "ingest.check",
    "sample": "ingest.sample",
    "Settings": "settings",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a question never loads Spark and a task never loads the command line.
    if name in _HOMES:
        return getattr(import_module(f"tastegraph.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tastegraph' has no attribute {name!r}")
