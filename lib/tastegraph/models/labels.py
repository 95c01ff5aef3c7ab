"""Items' tags, artists and albums, from DataFrames to arrays by item number."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from tastegraph.blending.traits import Labels
from tastegraph.blocks.hashing import in_sample, key_of
from tastegraph.blocks.matrix import Matrix
from tastegraph.genres.rules import Rules, words
from tastegraph.ingest.cleaning import add_missing_columns
from tastegraph.log import Log
from tastegraph.settings import Settings

TAGS_AN_ITEM = 30


def labels_of(matrix: Matrix, log: Log, settings: Settings, taggers: int | None = None) -> Labels:
    """The users whose hash is at most `taggers` keep rows of their own, so that a fold can hide them."""
    none = pa.table({"item": pa.array([], pa.string()), "tag": pa.array([], pa.string()), "tagger": [], "weight": []})
    table = none if log.tags is None else _strongest(log.tags, log.items, taggers).toArrow()
    texts = pc.unique(table["tag"]).sort()
    item, text = matrix.numbers(table["item"]), pc.index_in(table["tag"], texts).to_numpy()
    rules = Rules(settings.profiles)
    tags, tag_of = np.unique([words(text) or text for text in texts.to_pylist()], return_inverse=True)
    genre_of = np.unique(["", *(rules.key(str(tag)) or "" for tag in tags)], return_inverse=True)[1]
    tagger, weight = table["tagger"].cast(pa.int64()).to_numpy().view(np.uint64), table["weight"].cast(pa.float64())
    order = np.lexsort((tagger, text, item))
    order = order[item[order] >= 0]
    groups = matrix.groups(log.items, "artist"), matrix.groups(log.items, "album")
    return Labels(item[order], tag_of[text[order]], weight.to_numpy()[order], tagger[order], genre_of[1:] - 1, *groups)


def _strongest(tags: DataFrame, items: DataFrame | None, taggers: int | None) -> DataFrame:
    """(item, tag, tagger, weight). Tracks inherit their artist's tags."""
    tags = add_missing_columns(tags, item="string", artist="string", user="string", weight="double").fillna(
        1.0, "weight"
    )
    user, columns = F.col("user"), ("tag", "user", "weight")
    rows = tags.where(F.col("item").isNotNull()).select(F.col("item").cast("string"), *columns)
    if items is not None and "artist" in items.columns:
        inherited = tags.where(F.col("item").isNull()).drop("item").join(items.select("item", "artist"), "artist")
        rows = rows.union(inherited.select(F.col("item").cast("string"), *columns))
    own = F.lit(False) if taggers is None else user.isNotNull() & in_sample(user, taggers)
    tagger = F.when(own, key_of(user)).otherwise(0).alias("tagger")
    groups = rows.where(F.col("weight") > 0).repartition("item").groupBy("item", "tag", tagger)
    summed = groups.agg(F.round(F.sum("weight"), 9).alias("weight"))
    total = F.round(F.sum("weight").over(Window.partitionBy("item", "tag")), 6)
    place = F.dense_rank().over(Window.partitionBy("item").orderBy(F.desc("total"), F.xxhash64("tag")))
    return summed.withColumn("total", total).withColumn("place", place).where(F.col("place") <= TAGS_AN_ITEM)
