"""The usual Spark code for each piece of work, Parquet in to Parquet out."""

from pyspark.ml.recommendation import ALS, ALSModel
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

START = "import sys, pyspark.sql as sql; sql.SparkSession.builder.master(sys.argv[1]).getOrCreate().stop()"


def row_self_join(plays: DataFrame, top: int) -> DataFrame:
    """Each item's best neighbours by log-likelihood ratio, from a self-join of rows on user."""
    users = F.lit(plays.select("user").distinct().count())
    listeners = plays.groupBy("item").agg(F.count("*").alias("a"))
    counts = (
        plays.select("user", "item")
        .join(plays.select("user", F.col("item").alias("other")), "user", "inner")
        .where(F.col("item") != F.col("other"))
        .groupBy("item", "other")
        .agg(F.count("*").alias("coplays"))
        .join(F.broadcast(listeners), "item", "inner")
        .join(F.broadcast(listeners.toDF("other", "b")), "other", "inner")
    )
    both, a, b = F.col("coplays"), F.col("a"), F.col("b")
    cells = _xlogx(both) + _xlogx(a - both) + _xlogx(b - both) + _xlogx(users - a - b + both)
    margins = _xlogx(a) + _xlogx(users - a) + _xlogx(b) + _xlogx(users - b)
    order = Window.partitionBy("item").orderBy(F.desc("llr"), F.desc("coplays"), "b", "other")
    return (
        counts.withColumn("lift", both * users / (a * b))
        .where("lift > 1")
        .withColumn("llr", 2 * (cells - margins + _xlogx(users)))
        .withColumn("rank", F.row_number().over(order))
        .where(F.col("rank") <= top)
        .withColumns({"joint": both / users, "confidence": both / a})
        .select("item", "other", "rank", "coplays", "joint", "confidence", "lift", "llr")
    )


def _xlogx(count: Column) -> Column:
    return F.when(count > 0, count * F.log(count)).otherwise(0.0)


def fit_als(plays: DataFrame, rank: int, iterations: int, alpha: float, regularization: float) -> ALSModel:
    """MLlib's implicit ALS on tastegraph's confidences, with one block for each core."""
    blocks = plays.sparkSession.sparkContext.defaultParallelism
    als = ALS(rank=rank, maxIter=iterations, regParam=regularization, implicitPrefs=True, alpha=alpha, seed=1)
    return als.setNumBlocks(blocks).fit(plays.select("user", "item", F.log1p("plays").alias("rating")))


def recommend(model: ALSModel, top: int) -> DataFrame:
    """MLlib's lists. It does not leave out heard items and gives no reasons, so it does less than tastegraph."""
    return model.recommendForAllUsers(top)


def three_way_join(ratings: DataFrame, pairs: DataFrame, love_from: float) -> DataFrame:
    """The eight square counts of each pair, from the paths u – j – v – i."""
    edges = ratings.select("user", "item", (F.col("rating") >= love_from).cast("int"))
    paths = (
        pairs.join(edges.toDF("v", "item", "vi"), "item", "inner")
        .join(edges.toDF("v", "j", "vj"), "v", "inner")
        .join(edges.toDF("user", "j", "uj"), ["user", "j"], "inner")
        .where("v != user and j != item")
    )
    configuration = 4 * F.col("uj") + 2 * F.col("vj") + F.col("vi")
    counts = paths.groupBy("user", "item").agg(*(F.count_if(configuration == c).alias(f"c{c}") for c in range(8)))
    return pairs.join(counts, ["user", "item"], "left").fillna(0)
