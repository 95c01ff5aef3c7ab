"""Genre profiles by naive Bayes: P(genre | user) from each user's plays and each item's tags."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from tastegraph.context import Context
from tastegraph.genres.tags import DIGITS, compute_item_genres
from tastegraph.ingest.dataframes import prepare_metadata, prepare_plays, require_columns
from tastegraph.settings import Settings


def item_genres(tags: DataFrame, items: DataFrame | None = None, settings: Settings | None = None) -> DataFrame:
    """(item, genre, share): each item's strongest genres, with shares that sum to 1. `items` gives tracks' artists."""
    require_columns(tags, "tags", "artist" if "artist" in tags.columns and items is not None else "item", "tag")
    return compute_item_genres(tags, prepare_metadata(items, "items"), settings or Settings())


def genre_profiles(plays: DataFrame, item_genres: DataFrame, genres: DataFrame | None = None) -> DataFrame:
    """P(genre | user) by Bayes' rule. An item's plays are shared among its genres. `genres` holds the priors."""
    plays = prepare_plays(plays)
    require_columns(item_genres, "item_genres", "item", "genre")
    require_columns(genres, "genres", "genre", "plays", "prior")
    return _compute_profiles(plays, item_genres, compute_genre_priors(plays, item_genres) if genres is None else genres)


def _compute_profiles(plays: DataFrame, item_genres: DataFrame, genres: DataFrame) -> DataFrame:
    counts = (
        _plays_by_genre(plays.repartition("user"), item_genres)
        .groupBy("user", "genre")
        .agg(F.sum("plays").alias("plays"))
    )
    priors = F.broadcast(genres.select("genre", F.col("plays").alias("total"), "prior"))
    user = Window.partitionBy("user")
    return (
        counts.join(priors, "genre", "inner")
        .withColumn("likelihood", F.least(F.col("plays") / F.col("total"), F.lit(1.0)))
        .withColumn("joint", F.col("prior") * F.col("likelihood"))
        .withColumn("posterior", F.col("joint") / F.sum("joint").over(user))
        .withColumn(
            "rank", F.row_number().over(user.orderBy(F.floor(F.col("posterior") * -(10**DIGITS) + 0.5), "genre"))
        )
        .withColumn("is_listener", F.col("posterior") >= F.col("prior") * (1 - 10**-DIGITS))
        .select("user", "genre", "rank", "plays", "likelihood", "joint", "posterior", "is_listener")
    )


def genre_priors(plays: DataFrame, item_genres: DataFrame) -> DataFrame:
    """Each played genre's plays, and its share of all genres' plays."""
    counts = require_columns(plays, "plays", "item", "plays") if "user" not in plays.columns else prepare_plays(plays)
    return compute_genre_priors(counts, require_columns(item_genres, "item_genres", "item", "genre"))


def compute_genre_priors(plays: DataFrame, item_genres: DataFrame) -> DataFrame:
    totals = _plays_by_genre(plays, item_genres).groupBy("genre").agg(F.sum("plays").alias("plays"))
    return totals.withColumn("prior", F.col("plays") / F.sum("plays").over(Window.partitionBy()))


def _plays_by_genre(plays: DataFrame, item_genres: DataFrame) -> DataFrame:
    if "share" not in item_genres.columns:
        item_genres = item_genres.withColumn("share", 1 / F.count("*").over(Window.partitionBy("item")))
    played = plays.where(F.col("plays") > 0).join(item_genres.select("item", "genre", "share"), "item", "inner")
    return played.withColumn("plays", F.col("plays") * F.col("share"))


def run(context: Context) -> None:
    catalogue = context.table("catalogue")
    context.save(item_genres=compute_item_genres(context.table("tags"), context.optional("items"), context.settings))
    shares = context.table("item_genres")
    context.save(genres=compute_genre_priors(catalogue, shares))
    context.save(profiles=_compute_profiles(context.table("plays"), shares, context.table("genres")))
    if not context.records["profiles"].tables["genres"].rows:
        context.note("No played item has a genre, so the profiles are empty. Check the ids in the tags input.")
