"""One partition of the listeners into segments, and each campaign's response in each."""

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.audiences.people import Privacy
from tastegraph.kernels.metrics import Z

TRAITS = ["genre", "country", "age_band", "gender"]
UNKNOWN = "unknown"
LABELS = pa.schema({**dict.fromkeys(TRAITS, pa.string()), "segment": pa.int32()})
SEGMENTS = pa.schema([LABELS.field("segment"), *list(LABELS)[:-1], ("people", pa.int64()), ("affinity", pa.float64())])


def segments(people: DataFrame, genres: DataFrame | None, privacy: Privacy) -> tuple[DataFrame, DataFrame]:
    """The table `segments`, and each listener's (user, segment). `genres` holds the priors."""
    people, spark = people.fillna(UNKNOWN, TRAITS), people.sparkSession
    counted = people.groupBy(*TRAITS).agg(F.count("*").alias("people"), F.sum("posterior").alias("posterior"))
    cells = counted.toArrow().to_pandas().sort_values(TRAITS, ignore_index=True)
    labels = _pooled(cells, privacy.fewest)
    cells["segment"] = labels.groupby(TRAITS, dropna=False).ngroup() + 1
    totals = labels.join(cells.drop(columns=TRAITS)).groupby(["segment", *TRAITS], dropna=False, as_index=False).sum()
    priors = {} if genres is None else {row.genre: row.prior for row in genres.collect()}
    totals["affinity"] = (totals.posterior / totals.people / totals.genre.map(priors).astype(float)).map(_two_digits)
    table, members = (
        spark.createDataFrame(pa.Table.from_pandas(rows.astype(dict.fromkeys(TRAITS, object)), schema, False))
        for rows, schema in ((totals, SEGMENTS), (cells, LABELS))
    )
    table = table.withColumn("people", privacy.count(F.col("people"))).where(F.col("people").isNotNull())
    return table.coalesce(1), people.join(F.broadcast(members), TRAITS, "inner").select("user", "segment")


def _pooled(cells: pd.DataFrame, fewest: int) -> pd.DataFrame:
    """Each cell's labels. Small groups give up their last label and are pooled, until they are large enough."""
    labels = cells[TRAITS].astype(object)

    def sizes() -> pd.Series:
        return cells.people.groupby(labels.groupby(TRAITS, dropna=False).ngroup()).transform("sum")

    for trait in reversed(TRAITS):
        labels.loc[sizes() < fewest, trait] = None
    size = sizes()
    if (size < fewest).any() and (size >= fewest).any():  # the last few join the smallest segment
        group = labels.groupby(TRAITS, dropna=False).ngroup()
        labels.loc[group == group[size[size >= fewest].idxmin()]] = None
    return labels


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def responses(ads: DataFrame, members: DataFrame, privacy: Privacy) -> DataFrame:
    """Clicks for each impression, with Wilson's 95% interval. It is widened where people differ in their rates."""
    seen, clicks, rate = F.col("impressions").cast("double"), F.col("clicks").cast("double"), F.col("rate")
    sums = [F.sum(name).alias(name) for name in ("impressions", "clicks")]
    squares = [
        F.sum(a * b).alias(name) for name, a, b in (("cc", clicks, clicks), ("cs", clicks, seen), ("ss", seen, seen))
    ]
    shown = ads.where(seen > 0).groupBy("user", "campaign").agg(*sums).join(members, "user", "inner")
    cells = privacy.cells(shown, ["campaign", "segment"], "people", *sums, *squares).withColumn("rate", clicks / seen)
    scatter = F.col("cc") - 2 * rate * F.col("cs") + rate * rate * F.col("ss")
    trials = seen / F.greatest(F.try_divide(scatter, seen * rate * (1 - rate)), F.lit(1.0))
    middle, width = rate + Z**2 / 2 / trials, Z * F.sqrt(rate * (1 - rate) / trials + (Z / 2 / trials) ** 2)
    low, high = ((middle + sign * width) / (1 + Z**2 / trials) for sign in (-1, 1))
    bounds = (
        F.least(F.greatest(low, F.lit(0.0)), rate).alias("low"),
        F.greatest(F.least(high, F.lit(1.0)), rate).alias("high"),
    )
    return cells.select("campaign", "segment", "people", "impressions", "clicks", "rate", *bounds)
