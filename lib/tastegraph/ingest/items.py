"""Resolves the item of every row in every input, from its id, MBID, alias or names.

Each row first gets a provisional id from its own fields. The names in all inputs then tell which provisional ids are
one item, and those links are applied as aliases, followed by the input `aliases`.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from tastegraph.ingest.aliases import apply_aliases, apply_aliases_to_metadata, resolve_alias_chains
from tastegraph.ingest.cleaning import add_missing_columns
from tastegraph.ingest.ids import normalize_id_column, normalize_name_column
from tastegraph.ingest.schema import MAIN_LOGS, NAME_COLUMNS

METADATA_COLUMNS = ("name", "artist", "album", "artist_id")
ID_LIKE_TEXT = r"^[\w:.-]*\d[\w:.-]*$"
MIN_ID_SHARE = 0.9


@dataclass(frozen=True)
class ResolvedItems:
    tables: dict[str, DataFrame]
    """The inputs, in which `item` replaces the name columns. Those of the main logs have been added to `items`."""
    names: DataFrame | None
    """(item, name, artist, artist_id) as text, with a row for every spelling in any input."""
    aliases: DataFrame | None
    """(item, canonical_item) as text: every other id of an item, whether given or derived."""


def format_name_id(artist: Column, title: Column) -> Column:
    """Return `ARTIST - TITLE`. The first unescaped " - " ends the artist, so that no two tracks share an id."""
    escaped_artist = F.regexp_replace(F.coalesce(artist, F.lit("")), r"(\\|(?<= )-(?= |$))", r"\\$1")
    return F.concat(escaped_artist, F.lit(" - "), title)


def track_column_holds_ids(log: DataFrame, items: DataFrame | None) -> bool:
    """Decide whether a log's column `track` or `song`, beside an artist, holds ids and not titles."""
    artist_columns = [column for column in ("artist_name", "artist_mbid") if column in log.columns]
    if not artist_columns or "track_mbid" in log.columns:
        return False
    track = F.col("track_name")
    pairs = log.select(track, artist_columns[0]).where(track.isNotNull()).distinct()
    is_listed = F.lit(False)
    if items is not None and "item" in items.columns:
        listed_ids = items.select(F.col("item").cast("string").alias("listed_id")).distinct()
        pairs = pairs.join(listed_ids, track == F.col("listed_id"), "left")
        is_listed = F.col("listed_id").isNotNull()
    pair_count, track_count, number_count, id_like_count, listed_count = pairs.agg(
        F.count("*"),
        F.count_distinct(track),
        F.count_if(track.rlike(r"^\d+(\.0)?$")),
        F.count_if(track.rlike(ID_LIKE_TEXT)),
        F.count_if(is_listed),
    ).head(1)[0]
    # If no value has two artists, both readings give the same items, and only the ids' text differs.
    looks_like_ids = id_like_count >= MIN_ID_SHARE * pair_count or 2 * listed_count > pair_count
    return number_count >= MIN_ID_SHARE * pair_count or (looks_like_ids and track_count == pair_count)


def use_track_column_as_id(rows: DataFrame, dtype: str) -> DataFrame:
    """`dtype` is the column's type in the file."""
    track = F.col("track_name")
    item = normalize_id_column(track) if dtype == "string" else track.cast(dtype if "int" in dtype else "bigint")
    return rows.withColumn("item", item).drop(*NAME_COLUMNS)


def resolve_items(tables: Mapping[str, DataFrame], unresolved_inputs: Collection[str]) -> ResolvedItems:
    """`unresolved_inputs` are returned as they are, for a caller that matches them to several items."""
    tables = dict(tables)
    given_aliases = resolve_alias_chains(tables.pop("aliases")) if "aliases" in tables else None
    item_inputs = [name for name, rows in tables.items() if name not in unresolved_inputs and _has_items(rows)]
    descriptions = {}
    for name in item_inputs:
        if NAME_COLUMNS.keys() & tables[name].columns:
            tables[name] = _assign_provisional_ids(tables[name])
            descriptions[name] = _describe_items(tables[name])
    has_named_rows = bool(descriptions)
    if "items" in tables and "items" not in descriptions:
        descriptions["items"] = _describe_items(tables["items"])
    if has_named_rows:
        descriptions = {name: rows.localCheckpoint() for name, rows in descriptions.items()}
    names = reduce(DataFrame.union, descriptions.values()) if descriptions else None
    aliases = given_aliases
    if has_named_rows and names is not None:
        aliases = _combine_aliases(_link_provisional_ids(names), given_aliases)
    log_descriptions = [descriptions[name] for name in MAIN_LOGS if name in descriptions]
    for name in item_inputs:
        rows = tables[name].drop("own_id", "track_mbid", "is_track")
        if name == "items":
            tables[name] = apply_aliases_to_metadata(rows, aliases) if aliases else rows
        else:
            rows = rows.drop(*METADATA_COLUMNS) if name in descriptions else rows
            tables[name] = apply_aliases(rows, aliases) if aliases else rows
    if log_descriptions:
        tables["items"] = _add_log_metadata(tables.get("items"), reduce(DataFrame.union, log_descriptions), aliases)
    if given_aliases is not None:
        tables["aliases"] = given_aliases
    if names is not None:
        names = (apply_aliases(names, aliases) if aliases else names).select("item", "name", "artist", "artist_id")
    return ResolvedItems(tables, names, aliases)


def _has_items(rows: DataFrame) -> bool:
    return bool({"item", *NAME_COLUMNS} & set(rows.columns))


def _assign_provisional_ids(rows: DataFrame) -> DataFrame:
    """Replace the name columns by `item`, the metadata columns, `is_track`, and `own_id`: the row's id or MBID."""
    has_id = "item" in rows.columns
    is_track = has_id or bool({"track_name", "track_mbid"} & set(rows.columns))
    given_metadata = [column for column in METADATA_COLUMNS if column in rows.columns]
    rows = add_missing_columns(rows, **dict.fromkeys(NAME_COLUMNS, "string"))
    artist_key = F.coalesce("artist_mbid", "artist_name")
    if is_track:
        own_id = F.col("item" if has_id else "track_mbid")
        item = own_id if has_id else F.coalesce(own_id, format_name_id(artist_key, F.col("track_name")))
        metadata = {"name": "track_name", "artist": "artist_name", "album": "album_name", "artist_id": "artist_mbid"}
    else:
        own_id = F.col("artist_mbid")
        item = artist_key
        metadata = {"name": "artist_name"}
    columns = {column: F.col(name_column) for column, name_column in metadata.items() if column not in given_metadata}
    rows = rows.withColumns({"item": item, "own_id": own_id.cast("string"), "is_track": F.lit(is_track), **columns})
    return rows.drop(*NAME_COLUMNS.keys() - {"track_mbid"})


def _describe_items(rows: DataFrame) -> DataFrame:
    """Return the distinct (item, own_id, track_mbid, is_track) with the metadata columns."""
    if "own_id" not in rows.columns:  # The input `items`, by id.
        rows = add_missing_columns(rows, name="string", artist="string")
        rows = rows.withColumns({"own_id": F.col("item").cast("string"), "is_track": F.col("artist").isNotNull()})
        rows = rows.withColumn("name", normalize_name_column(F.col("name")))
    rows = add_missing_columns(rows, **dict.fromkeys((*METADATA_COLUMNS, "track_mbid"), "string"))
    return rows.select(F.col("item").cast("string"), "own_id", "track_mbid", "is_track", *METADATA_COLUMNS).distinct()


def _get_only_value(value: Column, *keys: str | Column) -> Column:
    """Return the one value that the rows with the same keys have, or null if they have none or several."""
    window = Window.partitionBy(*keys)
    return F.when(F.min(value).over(window) == F.max(value).over(window), F.min(value).over(window))


def _link_provisional_ids(names: DataFrame) -> DataFrame:
    """Return (item, canonical_item). Names with no id join the only id that they have elsewhere, if there is one."""
    artist, artist_id = F.col("artist"), F.col("artist_id")
    only_artist_id = F.when(artist.isNotNull(), _get_only_value(artist_id, "artist"))
    rows = names.withColumn("only_artist_id", only_artist_id)
    rows = rows.withColumn("artist_key", F.coalesce(artist_id, "only_artist_id", artist))
    # An artist goes by one of its names, unless another artist has that name too.
    unique_name = F.min(F.when(F.col("only_artist_id").isNotNull(), artist)).over(Window.partitionBy("artist_key"))
    rows = rows.withColumn("artist_label", F.coalesce(unique_name, "artist_key"))

    def get_name_id(artist_column: str) -> Column:
        return F.when(F.col("is_track"), format_name_id(F.col(artist_column), F.col("name"))).otherwise(F.col("name"))

    rows = rows.withColumn("name_id", get_name_id("artist_label"))
    other_id = F.nullif(F.col("own_id"), F.col("name_id"))
    only_id = F.when(F.col("name_id").isNotNull(), _get_only_value(other_id, "name_id"))
    rows = rows.withColumn("name_target", F.coalesce(only_id, "name_id"))
    spellings = F.array("name_id", get_name_id("artist"), F.when(artist_id.isNotNull(), get_name_id("artist_id")))
    name_links = rows.select(F.explode(spellings).alias("item"), F.col("name_target").alias("canonical_item"))
    mbid_links = rows.select(F.col("track_mbid").alias("item"), F.col("item").alias("canonical_item"))
    mbid_links = mbid_links.where(F.col("item") != F.col("canonical_item"))
    own_ids = rows.where(~other_id.eqNullSafe(F.col("track_mbid")) & other_id.isNotNull()).select(
        other_id.alias("item")
    )
    links = name_links.union(mbid_links).dropna().join(own_ids, "item", "left_anti")
    unique_links = links.groupBy("item").agg(
        F.min("canonical_item").alias("canonical_item"), F.max("canonical_item").alias("last")
    )
    is_link = (F.col("canonical_item") == F.col("last")) & (F.col("item") != F.col("canonical_item"))
    return unique_links.where(is_link).drop("last")


def _combine_aliases(links: DataFrame, given_aliases: DataFrame | None) -> DataFrame | None:
    """Return one mapping for both, or None if it is empty. Where they disagree, the input `aliases` wins."""
    if given_aliases is not None:
        links = links.join(given_aliases, "item", "left_anti").union(given_aliases)
    aliases = resolve_alias_chains(links)
    return None if aliases.isEmpty() else aliases


def _add_log_metadata(items: DataFrame | None, descriptions: DataFrame, aliases: DataFrame | None) -> DataFrame:
    """Return `items`, with the logs' names for the items that it lacks."""
    metadata = descriptions.select("item", *METADATA_COLUMNS)
    metadata = apply_aliases(metadata, aliases) if aliases else metadata
    if items is None:
        return metadata
    items = items.withColumn("item", F.col("item").cast("string"))
    return items.unionByName(metadata.join(items, "item", "left_anti"), allowMissingColumns=True)
