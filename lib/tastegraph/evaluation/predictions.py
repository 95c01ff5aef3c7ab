"""Scoring the love and rating models on hidden rows: the KDD Cup's Track 2 error, and RMSE."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph import ids
from tastegraph.blocks.graph import Graph
from tastegraph.blocks.hashing import in_sample, key_of
from tastegraph.errors import TooLittleData
from tastegraph.evaluation.splits import PAIR, Split
from tastegraph.genres.tags import compute_item_genres
from tastegraph.kernels import metrics, seeding
from tastegraph.kernels.grades import Scale
from tastegraph.kernels.metrics import Estimate
from tastegraph.models.love import DRAWS, EACH, Love
from tastegraph.models.ratings import Ratings
from tastegraph.settings import Settings

PRIOR_RATINGS = 5
"""The baseline for a rating is its item's mean, with so many ratings of the overall mean added."""


def measure(split: Split, scale: Scale, settings: Settings) -> Iterator[tuple[str, str, str, Estimate]]:
    """(task, model, metric, estimate), for a split whose known log has ratings on this scale."""
    known, edges = split.known, split.known.ratings
    assert edges is not None
    hidden = split.hidden.where(F.col("rating").isNotNull()).select(*PAIR, "rating", "time")
    rated = _frame(hidden.drop("time"))
    lovers = F.count_if(F.col("rating") >= scale.love_from).alias("lovers")
    items = edges.groupBy("item").agg(lovers, F.sum("rating").alias("sum"), F.count("*").alias("count")).toArrow()
    items = items.take(ids.order(items["item"])).to_pandas()  # so that sums do not depend on partitions
    if rated.empty or not items.lovers.any():
        return
    track2 = _track2_pairs(rated, edges.where(in_sample(F.col("user"), split.last)), scale, settings.seed)
    unrated = pa.Table.from_pandas(track2[track2.label == 0][PAIR], preserve_index=False)
    pairs = hidden.drop("rating")
    if len(unrated):
        pairs = pairs.unionByName(edges.sparkSession.createDataFrame(unrated), allowMissingColumns=True)
    graph = Graph.of(edges, pairs, scale, settings.memory)
    with suppress(TooLittleData):
        if len(unrated):
            scored = track2.merge(Love.fit(graph, known.items, settings).predict().toArrow().to_pandas(), on=PAIR)
            scored = scored.merge(items, "left", "item").fillna({"lovers": 0})
            for model, column in (("popular", "lovers"), ("love", "probability")):
                yield "love", model, "track2_error", _track2_error(scored, column)
    genres = (
        compute_item_genres(known.tags, known.items, settings) if known.tags and settings.ratings.hierarchy else None
    )
    predicted = Ratings.fit(graph, known.items, genres, settings).predict().withColumnRenamed("rating", "ratings")
    scored = rated.merge(predicted.toArrow().to_pandas(), on=PAIR)
    scored = scored.merge(items, "left", "item").fillna({"sum": 0, "count": 0})
    graph.matrix.release()
    overall = items["sum"].sum() / items["count"].sum()
    scored["item_mean"] = (scored["sum"] + PRIOR_RATINGS * overall) / (scored["count"] + PRIOR_RATINGS)
    for model in ("item_mean", "ratings"):
        errors = (scored[model] - scored.rating).to_numpy()
        yield "ratings", model, "rmse", metrics.root_mean_square(errors, pd.factorize(scored.key)[0])


def _frame(rows: DataFrame) -> pd.DataFrame:
    """With the hashes of each row's user and item, in their order."""
    keyed = rows.withColumns({"key": key_of(F.col("user")), "item_key": key_of(F.col("item"))})
    return keyed.toArrow().to_pandas().sort_values(["key", "item_key"], ignore_index=True)


def _track2_pairs(rated: pd.DataFrame, edges: DataFrame, scale: Scale, seed: int) -> pd.DataFrame:
    """For each user, up to three hidden loved items and as many unrated ones.

    Those are drawn from everyone's hidden loved items, so that neither an item's popularity nor its age gives it away.
    """
    loved = rated[rated.rating >= scale.love_from].groupby("key").head(EACH)
    users = loved.drop_duplicates("key")[["user", "key"]]
    drawn = users.loc[users.index.repeat(DRAWS)]
    luck = seeding.chance(drawn.key.to_numpy(), seed, np.tile(np.arange(DRAWS), len(users)))
    drawn = drawn.assign(item=loved["item"].to_numpy()[(luck * len(loved)).astype(np.int64)])
    own = pd.concat([edges.select(*PAIR).toArrow().to_pandas(), rated[PAIR]])
    drawn = drawn.drop_duplicates().merge(own, "left", PAIR, indicator="found").query("found == 'left_only'")
    counts = np.minimum(loved.key.value_counts(), drawn.key.value_counts().reindex(users.key, fill_value=0))
    sides = [rows[rows.groupby("key").cumcount() < rows.key.map(counts)][[*PAIR, "key"]] for rows in (drawn, loved)]
    pairs = pd.concat([rows.assign(label=label) for label, rows in enumerate(sides)], ignore_index=True)
    return pairs.assign(tie=seeding.chance(np.arange(len(pairs)), seed))


def _track2_error(scored: pd.DataFrame, column: str) -> Estimate:
    """Each user's better half is called loved."""
    ranked = scored.sort_values([column, "tie"], ascending=False)
    by_user = ranked.groupby("key")
    wrong = (by_user.cumcount() < by_user.label.transform("sum")) != ranked.label
    return metrics.mean(wrong.groupby(ranked.key).mean().to_numpy())
