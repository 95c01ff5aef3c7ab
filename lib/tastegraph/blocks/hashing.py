"""The hash of a user's id, which decides the user's block and whether they are in a sample."""

from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F

LAST_KEY = 2**64 - 1


def key_of(user: Column) -> Column:
    return F.xxhash64(user.cast("string"))


def block_of(key: Column, blocks: int) -> Column:
    return F.shiftright(F.shiftrightunsigned(key, 32) * blocks, 32)


def block_with(key: Any, blocks: int) -> Any:
    """As `block_of`, for one key or an array of them."""
    return (key >> 32) * blocks >> 32


def last_key(share: float) -> int:
    """The hash that ends a sample of this share of the users."""
    return min(int(share * 2**32) << 32 | 2**32 - 1, LAST_KEY)


def in_sample(user: Column, last: int) -> Column:
    return F.shiftrightunsigned(key_of(user), 32) <= last >> 32
