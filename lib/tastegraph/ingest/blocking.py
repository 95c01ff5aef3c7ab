"""Matches the rows of `blocked` and `excluded` to items. One row may match many, and a near miss stops the run."""

import re
from collections.abc import Mapping
from datetime import datetime
from functools import cached_property, reduce
from typing import Literal

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from tastegraph.errors import UserError
from tastegraph.ingest.cleaning import add_missing_columns
from tastegraph.ingest.erasure import MatchCount, make_near_miss_error
from tastegraph.ingest.ids import get_loose_key
from tastegraph.ingest.items import ResolvedItems, format_name_id
from tastegraph.ingest.schema import MAIN_LOGS

ENTRY_COLUMNS = ("item", "track_mbid", "artist_mbid", "artist_name", "track_name")
NUMBER = r"^-?\d+$"


class ItemIndex:
    """The keys by which a row can name an item. `item_type` is what the log's headers say that its items are."""

    def __init__(self, resolved: ResolvedItems, item_type: Literal["artist", "track"] | None) -> None:
        self._resolved = resolved
        self._item_type = item_type

    def match_rows(self, rows: DataFrame, label: str) -> tuple[DataFrame, MatchCount]:
        """Return `rows` with `item` as text in place of the name columns, once for each item that a row names.

        A row's id or MBID wins. Its names are used only if that matches nothing. An id that matches nothing is kept.
        """
        other_columns = [column for column in rows.columns if column == "user"]
        rows = add_missing_columns(rows, **dict.fromkeys(ENTRY_COLUMNS, "string"))
        entry = F.struct(*(F.col(column).cast("string").alias(column) for column in ENTRY_COLUMNS)).alias("entry")
        entry_rows = rows.select(*other_columns, entry)
        entries = entry_rows.select("entry").distinct()
        entry_keys = entries.select("entry", F.inline(_list_entry_keys())).where(F.col("key").isNotNull())
        item_keys = self._item_keys.withColumnRenamed("key", "item_key")
        candidates = entry_keys.withColumn("loose_key", get_loose_key(F.col("key"))).join(
            item_keys.withColumn("loose_key", get_loose_key(F.col("item_key"))), ["key_type", "loose_key"], "left"
        )
        exact_priority = F.when(F.col("key") == F.col("item_key"), F.col("priority"))
        best_priority = F.min(exact_priority).over(Window.partitionBy("entry"))
        candidates = candidates.withColumns(
            {"is_match": exact_priority == best_priority, "is_matched": best_priority.isNotNull()}
        )
        candidates = candidates.localCheckpoint()
        matches = candidates.where("is_match").select("entry", "item").distinct()
        count = self._count_matches(candidates, matches, label)
        matched_rows = entry_rows.join(matches, "entry", "left").withColumn("item", F.coalesce("item", "entry.item"))
        return matched_rows.select(*other_columns, "item").dropna(), count

    def _count_matches(self, candidates: DataFrame, matches: DataFrame, label: str) -> MatchCount:
        is_unmatched = ~F.col("is_matched")
        near_misses = candidates.where(is_unmatched & F.col("item").isNotNull())
        for near_miss in near_misses.join(matches, "item", "left_anti").sort("key", "item_key").head(1):
            raise make_near_miss_error(label, "item", near_miss.key, near_miss.item_key)
        is_named = F.coalesce("entry.item", "entry.track_mbid").isNull()
        listed_count, matched_count, matched_name_count, unmatched_name = candidates.agg(
            F.count_distinct("entry"),
            F.count_distinct(F.when(~is_unmatched, F.col("entry"))),
            F.count_if(~is_unmatched & is_named),
            F.min(F.when(is_unmatched & is_named, F.struct("key", "key_type"))),
        ).head(1)[0]
        if unmatched_name and not matched_name_count and not self._has_keys_like(*unmatched_name):
            raise UserError(
                f"{label} lists {unmatched_name.key!r}, but no input gives the items' names and artists in that form, "
                "so it cannot be matched. Add an `items` input with `name` and `artist`, or list the items' ids."
            )
        return MatchCount(listed_count, matched_count)

    def _has_keys_like(self, key: str, key_type: str) -> bool:
        """Return whether any item has a key that such a row could match, if it named another artist or title."""
        item_keys = self._item_keys.where(F.col("key_type") == ("artist" if key_type == "artist" else "title"))
        item_key = F.col("key")
        is_name = ~item_key.rlike(NUMBER) & (
            (item_key != F.col("item")) | item_key.contains(" ") | F.lit(self._item_type == "artist")
        )
        is_comparable = F.lit(True) if key_type == "artist" and re.match(NUMBER, key) else is_name
        return not item_keys.where(is_comparable).isEmpty()

    @cached_property
    def _item_keys(self) -> DataFrame:
        """(item, key_type, key)."""
        tables, names, aliases = self._resolved.tables, self._resolved.names, self._resolved.aliases
        id_columns = [
            tables[name].select(F.col("item").cast("string")) for name in (*MAIN_LOGS, "items") if name in tables
        ]
        items = reduce(DataFrame.union, id_columns).distinct().localCheckpoint()
        items = items.join(names, "item", "left") if names else items
        items = add_missing_columns(items, name="string", artist="string", artist_id="string")
        item, name, artist = F.col("item"), F.col("name"), F.col("artist")
        # An item with no artist may be an artist itself. Where other items have one, a number may be either's id.
        is_own_artist = artist.isNull() & F.lit(self._item_type != "track")
        has_artists = "items" in tables and "artist" in tables["items"].columns
        own_artist_id = F.when(
            is_own_artist & (F.lit(self._item_type == "artist" or not has_artists) | ~item.rlike(NUMBER)), item
        )
        keys = [
            ("id", item),
            ("artist", F.when(is_own_artist, name).otherwise(artist)),
            ("artist", F.col("artist_id")),
            ("artist", own_artist_id),
            ("track", format_name_id(artist, name)),
            ("track", F.when(F.col("artist_id").isNotNull(), format_name_id(F.col("artist_id"), name))),
            ("title", name),
            ("title without artist", F.when(artist.isNull(), name)),
        ]
        key_structs = (F.struct(F.lit(key_type).alias("key_type"), key.alias("key")) for key_type, key in keys)
        item_keys = items.select("item", F.inline(F.array(*key_structs))).where(F.col("key").isNotNull())
        if aliases is None:
            return item_keys
        alias_keys = aliases.select(F.col("canonical_item").alias("item"), F.lit("id"), F.col("item").alias("key"))
        return item_keys.union(alias_keys)


def _list_entry_keys() -> Column:
    """Return an array of (priority, key_type, key) for the column `entry`. The lowest priority with a match holds."""
    item, track_mbid, artist_mbid, artist_name, title = (F.col(f"entry.{column}") for column in ENTRY_COLUMNS)
    has_artist = F.coalesce(artist_mbid, artist_name).isNotNull()
    names_only_artist = F.coalesce(item, track_mbid, title).isNull()
    keys = [
        (0, "id", item),
        (0, "id", track_mbid),
        (1, "artist", F.when(names_only_artist, artist_mbid)),
        (1, "track", F.when(artist_mbid.isNotNull(), format_name_id(artist_mbid, title))),
        (2, "artist", F.when(names_only_artist, artist_name)),
        (2, "track", F.when(artist_name.isNotNull(), format_name_id(artist_name, title))),
        (2, "id", F.when(artist_name.isNotNull(), format_name_id(artist_name, title))),
        (2, "title", F.when(~has_artist, title)),
        (3, "title without artist", title),
        # A column of ids may hold names. A number there is not taken for an artist's id.
        (3, "track", item),
        (3, "title", item),
        (3, "artist", F.when(~item.rlike(NUMBER), item)),
    ]
    return F.array(
        *(
            F.struct(F.lit(priority).alias("priority"), F.lit(key_type).alias("key_type"), key.alias("key"))
            for priority, key_type, key in keys
        )
    )


def add_unreleased_items(tables: Mapping[str, DataFrame], time: datetime) -> DataFrame | None:
    """Return the table `blocked`: the blocked items, and those whose `release_date` is after `time`."""
    parts = [tables["blocked"]] if "blocked" in tables else []
    if "items" in tables and "release_date" in tables["items"].columns:
        releases = tables["items"].groupBy("item").agg(F.min("release_date").alias("release_date"))
        parts.append(releases.where(F.col("release_date") > F.lit(time)).select("item"))
    return reduce(DataFrame.union, parts).distinct() if parts else None
