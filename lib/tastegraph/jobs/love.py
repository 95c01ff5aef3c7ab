"""The chance that a user loves an item, and what each kind of square says about it."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from tastegraph.context import Context
from tastegraph.ingest.dataframes import prepare_metadata
from tastegraph.jobs.squares import graph_of
from tastegraph.models.love import Love
from tastegraph.settings import Settings


def love_predictions(
    edges: DataFrame, pairs: DataFrame, settings: Settings | None = None, items: DataFrame | None = None
) -> tuple[DataFrame, DataFrame]:
    """The tables `love_predictions` and `square_coefficients`. `items` names artists and albums."""
    settings = settings or Settings()
    return _tables(Love.fit(graph_of(edges, pairs, settings), prepare_metadata(items, "items"), settings))


def _tables(model: Love) -> tuple[DataFrame, DataFrame]:
    patterns = ["-".join("love" if number >> shift & 1 else "hate" for shift in (2, 1, 0)) for number in range(8)]
    columns = {"configuration": np.arange(8, dtype=np.int32), "pattern": patterns, "coefficient": model.coefficients}
    return model.predict(), model.graph.matrix.small_table(pa.table(columns))


def run(context: Context) -> None:
    predictions, coefficients = _tables(Love.fit(context.graph, context.optional("items"), context.settings))
    context.save(love_predictions=predictions, square_coefficients=coefficients)
    most = context.settings.squares.most_raters
    if capped := int((context.graph.matrix.listeners > most).sum()):
        context.note(f"The {capped:,} most popular items keep about {most:,} raters each in the model's features.")
