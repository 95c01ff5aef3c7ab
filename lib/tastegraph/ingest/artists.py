"""Rolls inputs about tracks up to artists."""

from collections.abc import Mapping

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from tastegraph.errors import UserError
from tastegraph.ingest import cleaning


def get_track_artists(items: DataFrame) -> DataFrame:
    """Return (item, artist_key, artist) for the tracks that have an artist, from one row for each item.

    The key is the artist's name, or its `artist_id` where several artists have that name.
    """
    tracks = items.where(F.col("artist").isNotNull())
    artist_key = F.col("artist")
    if "artist_id" in items.columns:
        namesakes = Window.partitionBy("artist")
        has_namesake = F.min("artist_id").over(namesakes) != F.max("artist_id").over(namesakes)
        artist_key = F.coalesce(F.when(has_namesake, F.col("artist_id").cast("string")), artist_key.cast("string"))
    return tracks.select("item", artist_key.alias("artist_key"), "artist")


def roll_up_to_artists(tables: Mapping[str, DataFrame]) -> dict[str, DataFrame]:
    """Return the inputs with each track replaced by its artist. A track with none stands for itself, as `track ID`."""
    if "items" not in tables or "artist" not in tables["items"].columns:
        raise UserError("input.level is artist, but no items input has an artist column to roll tracks up by.")
    items = cleaning.deduplicate_metadata(tables["items"], "items")
    track_artists = get_track_artists(items).localCheckpoint()

    def replace_tracks(rows: DataFrame) -> DataFrame:
        if "event" in rows.columns:  # Two tracks by one artist at the same time are two plays.
            rows = rows.withColumn("event", F.when(F.col("event").isNotNull(), F.xxhash64("event", "item")))
        joined_rows = rows.join(track_artists.select("item", "artist_key"), "item", "left")
        own_id = F.concat(F.lit("track "), F.col("item").cast("string"))
        return joined_rows.withColumn("item", F.coalesce("artist_key", own_id)).drop("artist_key")

    rolled_tables = {name: rows for name, rows in tables.items() if name != "aliases"}
    for name, rows in rolled_tables.items():
        if name == "tags":
            rolled_tables[name] = (
                _sum_tags(replace_tracks(_deduplicate_tags(rows)))
                if "item" in rows.columns
                else rows.withColumnRenamed("artist", "item")
            )
        elif name != "items" and "item" in rows.columns:
            rolled_tables[name] = replace_tracks(rows)
    artists = track_artists.join(items.select("item", "release_date"), "item", "inner").groupBy("artist_key")
    # An artist is unreleased only while all of their tracks are.
    release_date = F.when(F.count("release_date") == F.count("*"), F.min("release_date")).alias("release_date")
    artist_items = artists.agg(F.min("artist").alias("name"), release_date).withColumnRenamed("artist_key", "item")
    rolled_tables["items"] = (
        artist_items if "release_date" in tables["items"].columns else artist_items.drop("release_date")
    )
    return rolled_tables


def _deduplicate_tags(tags: DataFrame) -> DataFrame:
    tags = cleaning.add_missing_columns(tags, weight="double")
    keys = [column for column in tags.columns if column != "weight"]
    return tags.groupBy(keys).agg(F.coalesce(F.max("weight"), F.lit(1.0)).alias("weight"))


def _sum_tags(tags: DataFrame) -> DataFrame:
    """Each track adds its own weight to its artist's tag. The sum is rounded, so that its order does not show."""
    keys = [column for column in tags.columns if column != "weight"]
    return tags.groupBy(keys).agg(F.round(F.sum("weight"), 9).alias("weight"))
