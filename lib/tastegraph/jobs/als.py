"""ALS factors for users and items."""

from pyspark.sql import DataFrame

from tastegraph.blocks.matrix import Matrix
from tastegraph.context import Context
from tastegraph.models.als import Als, alpha_for
from tastegraph.models.factors import factor_table
from tastegraph.settings import Settings


def als_factors(plays: DataFrame | Matrix, settings: Settings | None = None) -> tuple[DataFrame, DataFrame]:
    """The tables `als_users` and `als_items`, from (user, item, plays) rows."""
    settings = settings or Settings()
    matrix = Matrix.of(plays, settings.memory)
    return _tables(matrix, Als.fit(matrix, settings).cells.localCheckpoint())


def _tables(matrix: Matrix, factors: DataFrame) -> tuple[DataFrame, DataFrame]:
    return factor_table(matrix, factors, "users"), factor_table(matrix, factors, "items")


def run(context: Context) -> None:
    factors = context.save_cells("als", Als.fit(context.matrix, context.settings).cells)
    users, items = _tables(context.matrix, factors)
    context.save(als_users=users, als_items=items)
    context.summarise(alpha=alpha_for(context.matrix, context.settings.als))
