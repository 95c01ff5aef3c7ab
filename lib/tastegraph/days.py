"""The UTC day of a time, whatever the session's time zone."""

from pyspark.sql import Column
from pyspark.sql import functions as F


def day_of(time: Column) -> Column:
    """Days since 1970."""
    return F.floor(F.unix_micros(time) / 86_400_000_000)


def date_of(time: Column) -> Column:
    return F.date_from_unix_date(day_of(time).cast("int"))
