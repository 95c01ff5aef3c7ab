"""The clean tables that recommenders learn from, and the Matrix that stands for them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.blocks.building import matrix_cells
from tastegraph.days import day_of
from tastegraph.ingest import dataframes
from tastegraph.ingest.cleaning import add_missing_columns
from tastegraph.settings import Settings

LIGHTEST = 1e-6
"""However old a play is, it stays a play."""
REQUIRED_COLUMNS = {
    "daily_plays": ("user", "item", "day", "plays"),
    "tags": ("tag",),
    "friends": ("user", "friend"),
    "following": ("user", "followee"),
    "blocked": ("item",),
    **dict.fromkeys(("heard_earlier", "skipped", "excluded"), ("user", "item")),
}


@dataclass(frozen=True)
class Log:
    """The tables of these names, as `ingest` writes them. `plays` may have a `first_time`."""

    plays: DataFrame
    daily_plays: DataFrame | None = None
    ratings: DataFrame | None = None
    items: DataFrame | None = None
    tags: DataFrame | None = None
    friends: DataFrame | None = None
    blocked: DataFrame | None = None
    heard_earlier: DataFrame | None = None
    following: DataFrame | None = None
    skipped: DataFrame | None = None
    excluded: DataFrame | None = None

    @classmethod
    def of(cls, table: Callable[[str], DataFrame | None]) -> Log:
        return cls(**{name: table(name) for name in cls.__dataclass_fields__})  # type: ignore[arg-type]

    def prepare(self) -> Log:
        """Return a caller's tables validated, with one row for each key, as `ingest` would have written them."""
        ratings = None if self.ratings is None else dataframes.prepare_ratings(self.ratings)
        return replace(self.prepare_metadata(), plays=dataframes.prepare_plays(self.plays), ratings=ratings)

    def prepare_metadata(self) -> Log:
        """As `prepare`, for the tables other than `plays` and `ratings`."""
        for name, columns in REQUIRED_COLUMNS.items():
            dataframes.require_columns(getattr(self, name), name, *columns)
        friends = None if self.friends is None else self.friends.distinct()
        return replace(self, items=dataframes.prepare_metadata(self.items, "items"), friends=friends)

    @property
    def unplayed(self) -> DataFrame | None:
        """(user, item) rows that count as heard, and so stay out of the user's lists, even with no plays."""
        tables = (self.ratings, self.heard_earlier, self.skipped, self.excluded)
        parts = [rows.select("user", "item") for rows in tables if rows is not None]
        return reduce(DataFrame.union, parts) if parts else None

    def heard(self, half_life: float | None = None) -> DataFrame:
        """(user, item, plays, day), with a count of 0 for an item that is heard and has no plays."""
        day = day_of(F.col("first_time")).alias("day")
        parts = [add_missing_columns(self.plays, first_time="timestamp").select("user", "item", "plays", day)]
        if self.unplayed is not None:
            parts.append(self.unplayed.withColumn("plays", F.lit(0)))
        if half_life and self.daily_plays is not None:
            parts.append(_faded(self.daily_plays, half_life))
        if len(parts) == 1:
            return parts[0]
        rows = reduce(lambda rows, part: rows.unionByName(part, allowMissingColumns=True), parts)
        plays = F.sum("plays")
        if "faded" in rows.columns:
            faded = F.sum("faded")
            plays = F.when(faded.isNull(), plays).otherwise(F.greatest(plays + faded, F.lit(LIGHTEST)))
        return rows.groupBy("user", "item").agg(plays.alias("plays"), F.min("day").alias("day"))

    @property
    def tagged(self) -> DataFrame | None:
        """Rows of `item` for the `items` with tags, of their own or their artist's. They may be new releases."""
        if self.items is None or self.tags is None:
            return None
        keys = [key for key in ("item", "artist") if key in self.items.columns and key in self.tags.columns]
        parts = [self.items.join(self.tags.select(key), key, "left_semi").select("item") for key in keys]
        return reduce(DataFrame.union, parts) if parts else None

    @property
    def details(self) -> list[str]:
        """What the Matrix holds for each pair, beside its plays."""
        return [] if self.daily_plays is None else ["day"]

    def cells(self, settings: Settings, about: int | None = None) -> DataFrame:
        """Of the Matrix, whose items are heard or `tagged`. `about` is roughly the number of pairs."""
        heard = self.heard(settings.plays.half_life_days)
        return matrix_cells(heard, settings.memory, self.tagged, self.details, about=about)


def catalogue(heard: DataFrame, items: DataFrame | None) -> DataFrame:
    """Every known item with its name, listeners and plays. The id stands in for a name.

    `heard` has a row for each user and item, or else rows with some of an item's `listeners` and `plays`.
    """
    listeners = F.sum("listeners") if "listeners" in heard.columns else F.count_if(F.col("plays") > 0)
    counts = heard.groupBy("item").agg(listeners.alias("listeners"), F.sum("plays").alias("plays"))
    known = counts if items is None else counts.join(items, "item", "full").fillna(0, ["listeners", "plays"])
    known = add_missing_columns(known, name="string", artist="string", album="string")
    name = F.coalesce("name", F.col("item").cast("string")).alias("name")
    return known.select("item", name, "artist", "album", "listeners", "plays")


def _faded(daily_plays: DataFrame, half_life: float) -> DataFrame:
    """Rows that take the dated plays away, and give what is left of them on the log's last day as `faded`."""
    age = F.date_diff(F.lit(daily_plays.agg(F.max("day")).head(1)[0][0]).cast("date"), "day")
    faded = F.col("plays") * F.pow(F.lit(0.5), age / half_life)
    return daily_plays.select("user", "item", (-F.col("plays")).alias("plays"), faded.alias("faded"))
