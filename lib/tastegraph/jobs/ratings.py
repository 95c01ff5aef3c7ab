"""The rating that a user would give an item."""

from pyspark.sql import DataFrame

from tastegraph.context import Context
from tastegraph.errors import TooLittleData
from tastegraph.genres.tags import compute_item_genres
from tastegraph.ingest.dataframes import prepare_metadata, require_columns
from tastegraph.jobs.squares import graph_of
from tastegraph.models.ratings import Ratings
from tastegraph.settings import Settings


def rating_predictions(
    ratings: DataFrame,
    pairs: DataFrame,
    settings: Settings | None = None,
    items: DataFrame | None = None,
    tags: DataFrame | None = None,
) -> DataFrame:
    """The table `rating_predictions`, from (user, item) rows with a `rating` and perhaps a `time`."""
    settings = settings or Settings()
    graph = graph_of(require_columns(ratings, "ratings", "user", "item", "rating"), pairs, settings)
    items = prepare_metadata(items, "items")
    require_columns(tags, "tags", "tag")
    return Ratings.fit(graph, items, _genres(tags, items, settings), settings).predict()


def _genres(tags: DataFrame | None, items: DataFrame | None, settings: Settings) -> DataFrame | None:
    return None if tags is None or not settings.ratings.hierarchy else compute_item_genres(tags, items, settings)


def run(context: Context) -> None:
    if context.scale is None:
        raise TooLittleData("no rating is left after cleaning")
    items, settings = context.optional("items"), context.settings
    model = Ratings.fit(context.graph, items, _genres(context.optional("tags"), items, settings), settings)
    context.save(rating_predictions=model.predict())
    context.summarise(held_out_rmse=model.held_out_rmse)
