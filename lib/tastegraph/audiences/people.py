"""What is known of each listener, and the rule that every published count of people obeys."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from tastegraph.ingest.cleaning import add_missing_columns
from tastegraph.models.eligibility import is_minor
from tastegraph.settings import Audiences

AGE_BANDS = {"18-24": 25, "25-34": 35, "35-44": 45, "45-54": 55, "55+": 1000}
"""Each band of adults, with the first age that is past it."""


@dataclass(frozen=True)
class Privacy:
    """A share or a lift must be computed from counts that `count` has given, or it would reveal the exact ones."""

    fewest: int
    unit: int

    @classmethod
    def of(cls, settings: Audiences) -> Privacy:
        return cls(settings.min_people, settings.round_to)

    def count(self, people: Column) -> Column:
        """Rounded half up, but never to 0. Null where there are too few."""
        rounded = F.greatest(F.floor((people + self.unit // 2) / self.unit), F.lit(1)) * self.unit
        return F.when(people >= self.fewest, rounded.cast("bigint"))

    def cells(self, rows: DataFrame, keys: list[str], name: str, *more: Column) -> DataFrame:
        """The groups of `rows`, one a person, that are large enough, with their size as `name`."""
        return rows.groupBy(*keys).agg(self.count(F.count("*")).alias(name), *more).where(F.col(name).isNotNull())


def listeners(plays: DataFrame, users: DataFrame | None, profiles: DataFrame | None) -> DataFrame:
    """(user, genre, posterior, country, city, age_band, gender, is_minor), with nulls for what is not known."""
    people = plays.select("user").distinct()
    if profiles is not None:
        people = people.join(profiles.where(F.col("rank") == 1).select("user", "genre", "posterior"), "user", "left")
    if users is not None:
        people = people.join(users, "user", "left")
    texts = dict.fromkeys(("genre", "country", "city", "gender"), "string")
    band = F.coalesce(*(F.when(F.col("age") < end, name) for name, end in AGE_BANDS.items()))
    traits = band.alias("age_band"), F.lower("gender").alias("gender"), is_minor(F.col("age")).alias("is_minor")
    people = add_missing_columns(people, **texts, posterior="double", age="int")
    return people.select("user", "genre", "posterior", "country", "city", *traits)
