"""Each item's genres, from its own tags and its artist's."""

import math
from collections import defaultdict
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from tastegraph.genres.rules import Rules, words
from tastegraph.ingest.cleaning import add_missing_columns
from tastegraph.settings import Profiles, Settings

DIGITS = 10
"""Sums of shares are compared at this many decimals, so that the order of adding them breaks no tie."""
ENOUGH_TAGGERS = 5


def compute_item_genres(tags: DataFrame, items: DataFrame | None, settings: Settings) -> DataFrame:
    """(item, genre, share): each item's strongest genres, with shares that sum to 1. `items` gives tracks' artists."""
    wanted, weight = settings.profiles, F.sum("weight").alias("weight")
    item_type = dict([*(items.dtypes if items is not None else ()), *tags.dtypes])["item"]
    tags = add_missing_columns(tags, item=item_type, artist="string", user="string", weight="double").fillna(
        1.0, "weight"
    )
    items = add_missing_columns(
        tags.select("item").limit(0) if items is None else items, name="string", artist="string"
    )
    tags = tags.where(F.col("weight") > 0)

    # A person's vote for a genre counts once, in however many spellings it was given.
    spelled = tags.join(F.broadcast(_genre_of_each_tag(tags, items, wanted)), "tag", "inner")
    votes = spelled.groupBy("item", "artist", "genre", "user").agg(F.max("weight").alias("weight"))
    inherited = votes.where(F.col("item").isNull()).drop("item").join(items.select("item", "artist"), "artist", "inner")
    weights = votes.where(F.col("item").isNotNull()).unionByName(inherited).repartition("item")

    item = Window.partitionBy("item")
    place = F.rank().over(item.orderBy(F.round("weight", DIGITS).desc()))
    kept = weights.groupBy("item", "genre").agg(weight).withColumn("place", place)
    kept = kept.where(F.col("place") <= wanted.genres_per_item)
    return kept.select("item", "genre", (F.col("weight") / F.sum("weight").over(item)).alias("share"))


def _genre_of_each_tag(tags: DataFrame, items: DataFrame, settings: Profiles) -> DataFrame:
    """(tag, genre) for the tags that are genres. A genre takes its most used spelling."""
    rules, uses = Rules(settings), _uses(tags, items, max(settings.min_taggers or 0, 100 * ENOUGH_TAGGERS))
    spellings = defaultdict(list)
    for use in sorted(uses, key=lambda use: (-use["uses"], use["tag"])):
        if key := rules.key(use["tag"]):
            spellings[key].append(use)
    taggers = len(_people(uses))
    needed = (settings.min_taggers or min(ENOUGH_TAGGERS, math.ceil(taggers / 100))) if taggers else 0
    genres = {}
    for key, (usual, *_) in spellings.items():
        an_artists_name = needed > 1 and words(usual["most_tagged"] or "") == words(usual["tag"])
        if key in rules.insisted or (len(_people(spellings[key])) >= needed and not an_artists_name):
            genres.update({use["tag"]: rules.names.get(key, usual["tag"].strip()) for use in spellings[key]})
    columns = {"tag": pa.array(list(genres), pa.string()), "genre": pa.array(list(genres.values()), pa.string())}
    return tags.sparkSession.createDataFrame(pa.table(columns))


def _uses(tags: DataFrame, items: DataFrame, sample: int) -> list[dict[str, Any]]:
    """For each tag: its rows, the hashes of some people who used it, and the artist that it is most often given to."""
    named = tags.join(items.select("item", F.coalesce("artist", "name").alias("owner")), "item", "left")
    people = F.collect_set(F.when(F.col("user").isNotNull(), F.xxhash64("user")))
    uses = named.repartition("tag").groupBy("tag")
    return (
        uses.agg(
            F.count("*").alias("uses"),
            F.slice(people, 1, sample).alias("people"),
            F.mode(F.coalesce("artist", "owner"), deterministic=True).alias("most_tagged"),
        )
        .toArrow()
        .to_pylist()
    )


def _people(uses: list[dict[str, Any]]) -> set[int]:
    return {person for use in uses for person in use["people"]}
