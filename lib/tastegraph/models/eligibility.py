"""What must not be offered: blocked items, private users, and minors to advertisers or to adults.

`ingest` resolves blocked and unreleased items into the one table `blocked`, and removes erased users from all tables.
"""

from functools import reduce

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from tastegraph.blocks.matrix import Matrix
from tastegraph.ingest.cleaning import add_missing_columns

ADULT_AGE = 18


def get_blocked_mask(matrix: Matrix, blocked: DataFrame | None) -> np.ndarray:
    """Return a bool for each item index of `matrix`."""
    is_blocked = np.zeros(matrix.items.size, bool)
    if blocked is not None:
        item_indices = matrix.numbers(blocked.select("item").toArrow()["item"])
        is_blocked[item_indices[item_indices >= 0]] = True
    return is_blocked


def is_minor(age: Column) -> Column:
    """A user of unknown age is not a minor, and so is never suggested to one."""
    return (age < ADULT_AGE).eqNullSafe(True)


def select_restricted_users(users: DataFrame) -> DataFrame:
    """Return (user, is_minor, is_private) for the users who are either."""
    users = add_missing_columns(users, age="int", private="boolean")
    is_private = F.col("private").cast("boolean").eqNullSafe(True)
    flags = users.select("user", is_minor(F.col("age")).alias("is_minor"), is_private.alias("is_private"))
    return flags.where(F.col("is_minor") | F.col("is_private"))


def combine_links(friends: DataFrame | None, following: DataFrame | None) -> DataFrame | None:
    """Return the distinct (user, friend) rows in which the user sees the other's listening."""
    if following is None:
        return friends
    parts = [following.select("user", F.col("followee").alias("friend"))]
    if friends is not None:
        parts.append(friends.select("user", "friend"))
    return reduce(DataFrame.union, parts).distinct()


def remove_private_friends(links: DataFrame, users: DataFrame | None) -> DataFrame:
    if users is None:
        return links
    private_users = (
        select_restricted_users(users).where("is_private").select(F.col("user").cast("string").alias("private"))
    )
    return links.join(private_users, F.col("friend").cast("string") == F.col("private"), "left_anti")
