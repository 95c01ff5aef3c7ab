"""Replaces each alias by its canonical id."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph import ids
from tastegraph.blocks.building import MOST_ITEMS
from tastegraph.errors import UserError


def resolve_alias_chains(aliases: DataFrame) -> DataFrame:
    """Return (item, canonical_item) as text, where no canonical id is an alias. A cycle's first id stands for it."""
    pairs = aliases.select(F.col("item").cast("string"), F.col("canonical_item").cast("string")).distinct()
    table = pairs.where(F.col("item") != F.col("canonical_item")).limit(MOST_ITEMS + 1).toArrow()
    if len(table) > MOST_ITEMS:
        raise UserError(f"The input `aliases` has more rows than the limit of {MOST_ITEMS:,}.")
    item_ids = pc.unique(pa.chunked_array([*table["item"].chunks, *table["canonical_item"].chunks], pa.string()))
    item_ids = item_ids.take(ids.order(item_ids))
    alias_indices, target_indices = (pc.index_in(column, item_ids).to_numpy() for column in table.columns)
    targets = np.arange(len(item_ids))
    targets[alias_indices] = target_indices
    # Pointer doubling: each round doubles the length of chain that `targets` skips and that `lowest` covers.
    lowest = np.arange(len(item_ids))
    for _ in range(len(item_ids).bit_length()):
        lowest = np.minimum(lowest, lowest[targets])
        targets = targets[targets]
    canonical_indices = lowest[targets]
    for row in np.flatnonzero(canonical_indices[alias_indices] != canonical_indices[target_indices])[:1]:
        alias, first_target, second_target = item_ids.take(
            [alias_indices[row], canonical_indices[alias_indices[row]], canonical_indices[target_indices[row]]]
        ).to_pylist()
        raise UserError(f"The input `aliases` makes {alias!r} both {first_target!r} and {second_target!r}. Keep one.")
    is_alias = canonical_indices != np.arange(len(item_ids))
    resolved = pa.table({"item": item_ids, "canonical_item": item_ids.take(canonical_indices)}).filter(is_alias)
    return aliases.sparkSession.createDataFrame(resolved)


def apply_aliases(rows: DataFrame, aliases: DataFrame) -> DataFrame:
    """Return `rows` with `item` as text, and each alias replaced."""
    text_rows = rows.withColumn("item", F.col("item").cast("string"))
    return (
        text_rows.join(aliases, "item", "left")
        .withColumn("item", F.coalesce("canonical_item", "item"))
        .select(rows.columns)
    )


def apply_aliases_to_metadata(items: DataFrame, aliases: DataFrame) -> DataFrame:
    """As `apply_aliases`. An alias's row is kept only if the canonical item has no row of its own."""
    text_items = items.withColumn("item", F.col("item").cast("string"))
    own_rows = text_items.join(aliases, "item", "left_anti")
    alias_rows = apply_aliases(text_items.join(aliases, "item", "left_semi"), aliases)
    return own_rows.unionByName(alias_rows.join(own_rows, "item", "left_anti"))
