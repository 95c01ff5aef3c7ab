"""An artist's fans: what else they play, their genres and places, and when they came."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from tastegraph.audiences.people import Privacy
from tastegraph.days import date_of

TIMES = ("first_time", "last_time")
PRIOR_FANS = 10
"""Added to both a place's fans and those that its size predicts, which draws a small place's lift towards 1."""


def fans_of_artists(plays: DataFrame, track_artists: DataFrame) -> DataFrame:
    """As `plays`, with each track's artist as the item. Tracks with no artist are left out."""
    named = plays.join(track_artists.select("item", "artist_key"), "item", "inner")
    times = F.min("first_time").alias("first_time"), F.max("last_time").alias("last_time")
    return named.groupBy("user", F.col("artist_key").alias("item")).agg(F.sum("plays").alias("plays"), *times)


def select_blocked_artists(plays: DataFrame, track_artists: DataFrame, blocked: DataFrame) -> DataFrame:
    """Return as `item` the artists all of whose played tracks are blocked."""
    tracks = track_artists.join(plays, "item", "left_semi")
    blocked_ids = blocked.select(F.col("item").cast("string").alias("blocked_id"))
    allowed_tracks = tracks.join(blocked_ids, F.col("item").cast("string") == F.col("blocked_id"), "left_anti")
    return tracks.select("artist_key").subtract(allowed_tracks.select("artist_key")).toDF("item")


def artists(catalogue: DataFrame, privacy: Privacy) -> DataFrame:
    """From (item, name, listeners)."""
    fans = privacy.count(F.col("listeners")).alias("fans")
    return catalogue.select(F.col("item").alias("artist"), "name", fans).where(F.col("fans").isNotNull())


def also_played(neighbours: DataFrame, artists: DataFrame, everyone: Column, privacy: Privacy) -> DataFrame:
    """From (item, other, coplays). `everyone` is the rounded number of listeners."""
    pairs = neighbours.select(F.col("item").alias("artist"), "other", privacy.count(F.col("coplays")).alias("fans"))
    others = artists.select(F.col("artist").alias("other"), F.col("fans").alias("all"))
    return _against_all(pairs.join(others, "other", "inner"), artists, everyone, "other")


def genres(fans: DataFrame, people: DataFrame, artists: DataFrame, everyone: Column, privacy: Privacy) -> DataFrame:
    """How many fans have each top genre."""
    known = people.select("user", "genre").dropna()
    cells = privacy.cells(_of(fans, known), ["artist", "genre"], "fans")
    return _against_all(cells.join(privacy.cells(known, ["genre"], "all"), "genre"), artists, everyone, "genre")


def places(fans: DataFrame, people: DataFrame, privacy: Privacy) -> DataFrame:
    """A place is a city, or a country's listeners with no city. Only listeners with a place take part."""
    place = F.struct("country", "city").alias("place")
    placed = people.where(F.coalesce("country", "city").isNotNull()).select("user", place)
    located = _of(fans, placed)
    cells = (
        privacy.cells(located, ["artist", "place"], "fans")
        .join(privacy.cells(placed, ["place"], "listeners"), "place", "inner")
        .join(privacy.cells(located, ["artist"], "own"), "artist", "inner")
        .crossJoin(privacy.cells(placed, [], "everyone"))
    )
    expected = F.col("own") / F.col("everyone") * F.col("listeners")
    lifted = cells.withColumn("lift", (F.col("fans") + PRIOR_FANS) / (expected + PRIOR_FANS))
    ranks = _rank("fans", "lift", "place").alias("rank"), _rank("lift", "fans", "place").alias("lift_rank")
    return lifted.select("artist", "place.country", "place.city", *ranks, "fans", "listeners", "lift")


def trends(fans: DataFrame, privacy: Privacy) -> DataFrame:
    """Fans by the UTC month of their first play, and how many of them played again in a later month."""
    first, last = (F.trunc(date_of(F.col(name)), "month") for name in TIMES)
    dated = fans.select(F.col("item").alias("artist"), first.alias("month"), (last > first).alias("back")).dropna()
    returned = privacy.count(F.count_if("back")).alias("returned")
    return privacy.cells(dated, ["artist", "month"], "new_fans", returned).sortWithinPartitions("artist", "month")


def _of(fans: DataFrame, people: DataFrame) -> DataFrame:
    return fans.select("user", F.col("item").alias("artist")).join(people, "user", "inner")


def _against_all(cells: DataFrame, artists: DataFrame, everyone: Column, key: str) -> DataFrame:
    """`cells` has (artist, key, fans, all)."""
    shares = {"share": F.col("fans") / F.col("own"), "share_of_all": F.col("all") / everyone}
    rows = cells.join(artists.select("artist", F.col("fans").alias("own")), "artist", "inner").withColumns(shares)
    lifted = rows.withColumn("lift", F.col("share") / F.col("share_of_all"))
    return lifted.select("artist", key, _rank("fans", "lift", key).alias("rank"), "fans", *shares, "lift")


def _rank(by: str, then: str, last: str) -> Column:
    return F.row_number().over(Window.partitionBy("artist").orderBy(F.desc(by), F.desc(then), last))
