"""Decides a rating scale from the whole column."""

import math

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.errors import UserError
from tastegraph.kernels.grades import Scale
from tastegraph.settings import Ratings

USUAL_MAXIMA = (1, 5, 10, 100)
LOVE_SHARE = 0.8
MAX_OUTLIER_SHARE = 0.05
MIN_DISTINCT_LEVELS = 3


def get_default_love_threshold(highest_rating: float) -> float:
    """Return 80% of the top of the smallest usual scale that holds the ratings."""
    return round(LOVE_SHARE * next((top for top in USUAL_MAXIMA if highest_rating <= top), highest_rating), 9)


def compute_scale(ratings: DataFrame, config: Ratings) -> Scale:
    """Return the range of the valid ratings, and where love starts."""
    lowest, highest = (float(value or 0) for value in ratings.agg(F.min("rating"), F.max("rating")).head(1)[0])
    if config.love_from is not None:
        return Scale(lowest, config.love_from, highest)
    love_from = round(LOVE_SHARE * config.scale[1], 9) if config.scale else get_default_love_threshold(highest)
    return Scale(lowest, love_from, highest)


def infer_valid_range(ratings: DataFrame, label: str) -> tuple[float, float] | None:
    """Return the usual scale that holds nearly all ratings if a few lie outside it, and otherwise None.

    Raises a `UserError` where the ratings form two groups, and the smaller is too large to be a few mistakes.
    """
    rating = F.col("rating")
    level = F.when(rating < 0, F.greatest(F.floor(rating), F.lit(-2))).otherwise(F.ceil(F.least(rating, F.lit(1000.0))))
    counts: dict[int, int] = dict(ratings.where(rating.isNotNull()).groupBy(level).count().collect())
    row_count = sum(counts.values())
    for top in USUAL_MAXIMA:
        bottom = -1 if top == 1 else 0  # Thumbs are often -1 and 1.
        inside_levels = [level for level in counts if bottom <= level <= top]
        outside_count = row_count - sum(counts[level] for level in inside_levels)
        if not outside_count:
            return None
        if outside_count <= MAX_OUTLIER_SHARE * row_count:
            return bottom, top
        next_level = min((level for level in counts if level > top), default=-math.inf)
        is_separate_group = next_level > 3 * top and len(inside_levels) >= MIN_DISTINCT_LEVELS and top > 1
        if is_separate_group and 2 * outside_count < row_count:
            raise UserError(
                f"{label} has {row_count - outside_count:,} ratings of up to {top}, and {outside_count:,} far above "
                f"that, so its scale is ambiguous. State it, as in --set 'ratings.scale=[0, {top}]'."
            )
    return None
