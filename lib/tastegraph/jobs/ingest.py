"""From INPUT to clean tables and the Matrix. No other job reads INPUT."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.blocks import totals
from tastegraph.blocks.building import cells_of
from tastegraph.blocks.grouping import Groups
from tastegraph.blocks.hashing import key_of
from tastegraph.blocks.tasks import discard
from tastegraph.context import Context
from tastegraph.errors import UserError
from tastegraph.ingest import cleaning, erasure, history, loading
from tastegraph.ingest.artists import roll_up_to_artists
from tastegraph.ingest.blocking import add_unreleased_items
from tastegraph.ingest.loading import Inputs, PreparedInputs
from tastegraph.ingest.ratings import compute_scale
from tastegraph.log import Log, catalogue


def run(context: Context) -> None:
    with loading.open_inputs(context.spark, context.inventory, context.settings, context.until) as inputs:
        loading.raise_faults(inputs)
        prepared = loading.prepare_inputs(inputs, context.until)
        _summarize_inputs(context, inputs, prepared)
        tables = prepared.tables
        if context.settings.input.level == "artist":
            tables = roll_up_to_artists(tables)
        played_groups = _save_history(context, inputs, tables, _collect_rejected_rows(context, inputs, prepared))
        if prepared.erased_ids is not None:
            _save_erased_hashes(context, prepared.erased_ids)
    _save_matrix(context, Log.of(context.optional), played_groups)


def _summarize_inputs(context: Context, inputs: Inputs, prepared: PreparedInputs) -> None:
    context.summarise(
        rows={name: validated.row_count for name, validated in inputs.items()},
        rejected=dict(loading.count_rejections(inputs)),
        skips=sum(validated.skip_count for validated in inputs.values()),
        until=context.until and context.until.isoformat(),
        unread_files=list(context.inventory.unread_files),
        unread_columns={name: headers for name, headers in loading.list_unread_columns(inputs).items() if headers},
        matches={name: asdict(count) for name, count in prepared.match_counts.items()},
    )
    for note in [*loading.describe_inputs(context.inventory, inputs, context.settings, context.until), *prepared.notes]:
        context.note(note)


def _collect_rejected_rows(context: Context, inputs: Inputs, prepared: PreparedInputs) -> DataFrame:
    parts = [validated.rejected_rows for validated in inputs.values() if validated.reasons]
    if not parts:
        return context.spark.range(0, numPartitions=1).selectExpr("'' file", "'' text", "'' reason")
    rejected = reduce(DataFrame.unionByName, parts)
    if prepared.erased_ids is not None:
        rejected = erasure.remove_rejected_rows(rejected, prepared.erased_ids)
    return rejected.select("file", "text", "reason")


def _save_history(context: Context, inputs: Inputs, tables: Mapping[str, DataFrame], rejected: DataFrame) -> Groups:
    """Write every table but the catalogue. Return the plays, which with ratings alone hold every rated pair."""
    settings = context.settings
    log = loading.get_main_log(inputs)
    selected = history.select_history(tables, settings.plays, context.until)
    listens = selected.listens
    love_from = None
    if selected.ratings is not None:
        ratings = cleaning.repartition_by_user(selected.ratings, inputs["ratings"].row_count)
        context.save(ratings=cleaning.select_latest_ratings(ratings).sortWithinPartitions("user"))
        scale = compute_scale(context.table("ratings"), settings.ratings)
        context.summarise(scale=scale._asdict() if context.records["ingest"].tables["ratings"].rows else None)
        if listens is None:
            love_from = scale.love_from
            listens = history.convert_ratings_to_listens(context.table("ratings"), love_from)
    assert listens is not None
    groups = totals.totals(listens, settings.memory, log.row_count)
    outputs = {
        "plays": totals.total_plays(groups),
        "rejected": rejected,
        **_clean_other_inputs(tables, listens, context.until),
    }
    if "time" in log.rows.columns:
        outputs["daily_plays"] = totals.daily_plays(groups)
    if selected.heard_earlier is not None:
        outputs["heard_earlier"] = selected.heard_earlier
    context.save(**outputs)
    if not context.records["ingest"].tables["plays"].rows:
        raise UserError(history.describe_empty_history(log.source.label, love_from))
    if log.skip_count:
        heard_pairs = [
            rows.select("user", "item") for rows in map(context.optional, ("plays", "heard_earlier")) if rows
        ]
        skipped = cleaning.select_skipped_pairs(
            tables["plays"], reduce(DataFrame.union, heard_pairs), settings.plays.min_ms
        )
        context.save(skipped=skipped)
    context.summarise(duplicates=groups.duplicate_count)
    if groups.duplicate_count:
        context.note(
            f"Duplicates left out: {groups.duplicate_count:,} plays that repeat another's user, item and time."
        )
    return groups


def _clean_other_inputs(
    tables: Mapping[str, DataFrame], listens: DataFrame, until: datetime | None
) -> dict[str, DataFrame]:
    cleaners: dict[str, Callable[[DataFrame], DataFrame]] = {
        "items": lambda rows: cleaning.deduplicate_metadata(rows, "items"),
        "tags": lambda rows: cleaning.deduplicate_tags(rows, dict(listens.dtypes)),
        "friends": cleaning.make_friendships_mutual,
        "following": cleaning.deduplicate_following,
        "users": lambda rows: cleaning.deduplicate_metadata(rows, "users"),
        "pairs": cleaning.deduplicate_pairs,
        "excluded": lambda rows: rows.select("user", "item").distinct(),
        **dict.fromkeys(("ads", "test", "aliases"), lambda rows: rows),
    }
    outputs = {name: clean_rows(tables[name]) for name, clean_rows in cleaners.items() if name in tables}
    if (blocked := add_unreleased_items(tables, until or datetime.now(UTC))) is not None:
        outputs["blocked"] = blocked
    return outputs


def _save_erased_hashes(context: Context, erased_ids: DataFrame) -> None:
    """Publishing searches older runs for these hashes, and may be another process that does not read INPUT."""
    context.save_internal("erased", erased_ids.select(key_of(F.col("erased_id")).alias("user_hash")))
    digest = context.table("erased").agg(F.count("*"), F.bit_xor("user_hash")).head(1)[0]
    context.summarise(erased_digest=hashlib.sha256(repr(tuple(digest)).encode()).hexdigest()[:16])


def _save_matrix(context: Context, log: Log, played_groups: Groups) -> None:
    half_life = context.settings.plays.half_life_days
    memory = context.settings.memory
    row_counts = {name: table.rows for name, table in context.records["ingest"].tables.items()}
    unplayed_tables = ["heard_earlier", "skipped", "excluded", *["ratings"] * ("plays" in context.inventory.sources)]
    groups = played_groups
    item_counts = played_groups.counts
    if half_life or any(row_counts.get(name) for name in unplayed_tables):
        estimated_row_count = sum(row_counts.get(name, 0) for name in {"plays", "ratings", *unplayed_tables})
        groups = Groups.of(
            log.heard(half_life).select("user", "item", "plays", *log.details), memory, estimated_row_count
        )
        item_counts = item_counts.union(groups.counts.select("item", F.lit(0), F.lit(0)))
    context.save(catalogue=catalogue(item_counts, log.items).sortWithinPartitions("item"))
    context.save_cells("matrix", cells_of(groups, memory, log.tagged, log.details))
    for used_groups in (played_groups, groups):
        discard(used_groups.cells)
    context.summarise(users=context.matrix.listening_users)
    if half_life and log.daily_plays is None:
        context.note("The log has no times, so plays.half_life_days changed nothing.")
