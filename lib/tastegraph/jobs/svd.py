"""SVD factors for users and items, and the error at each rank."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.tasks import collect
from tastegraph.context import Context
from tastegraph.models.factors import factor_table
from tastegraph.models.svd import Svd
from tastegraph.settings import Settings


def svd_factors(plays: DataFrame | Matrix, settings: Settings | None = None) -> tuple[DataFrame, DataFrame, DataFrame]:
    """The tables `svd_users`, `svd_items` and `svd_spectrum`, from (user, item, plays) rows."""
    settings = settings or Settings()
    matrix = Matrix.of(plays, settings.memory)
    return _tables(matrix, Svd.fit(matrix, settings).cells.localCheckpoint())


def _tables(matrix: Matrix, factors: DataFrame) -> tuple[DataFrame, DataFrame, DataFrame]:
    (found,) = collect(factors, "spectrum")
    ranks = np.arange(1, len(found["values"]) + 1, dtype=np.int32)
    spectrum = matrix.small_table(
        pa.table({"rank": ranks, "singular_value": found["values"], "error": found["errors"]})
    )
    return factor_table(matrix, factors, "users"), factor_table(matrix, factors, "items"), spectrum


def run(context: Context) -> None:
    users, items, spectrum = _tables(
        context.matrix, context.save_cells("svd", Svd.fit(context.matrix, context.settings).cells)
    )
    context.save(svd_users=users, svd_items=items, svd_spectrum=spectrum)
