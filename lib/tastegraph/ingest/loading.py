"""Reads all inputs into tables that agree with each other. `run`, `check` and `sample` all go through this module."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from tastegraph.concurrency import at_once
from tastegraph.errors import UserError
from tastegraph.ingest import erasure, id_types, items
from tastegraph.ingest.blocking import ItemIndex
from tastegraph.ingest.erasure import MatchCount
from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.headers import get_header_key
from tastegraph.ingest.history import select_before
from tastegraph.ingest.parsing import NOT_A_TRACK
from tastegraph.ingest.schema import ARTIST_HEADERS, MAIN_LOGS, NAME_COLUMNS, TRACK_HEADERS
from tastegraph.ingest.sources import Inventory
from tastegraph.ingest.validation import ValidatedInput, validate_input
from tastegraph.settings import Settings

MAX_LISTED_NAMES = 20
Inputs = Mapping[str, ValidatedInput]


@dataclass(frozen=True)
class PreparedInputs:
    tables: dict[str, DataFrame]
    """Each input's valid rows before `--until`, with resolved items, the main log's id types, and no erased user."""
    erased_ids: DataFrame | None
    match_counts: dict[str, MatchCount]
    """For `erased`, `blocked`, and an `excluded` that gives names."""
    notes: list[str]


@contextmanager
def open_inputs(
    spark: SparkSession, inventory: Inventory, settings: Settings, until: datetime | None
) -> Iterator[Inputs]:
    """Validate every input, and free their cached rows afterwards. Faults are returned, and not raised."""
    storage = InputStorage(spark)
    inputs = {}

    def validate_source(name: str) -> None:
        inputs[name] = validate_input(storage, inventory.sources[name], settings, until)

    try:
        at_once(validate_source, inventory.sources, spark)
        yield {name: inputs[name] for name in inventory.sources}
    finally:
        for validated in inputs.values():
            validated.rows.unpersist()


def list_faults(inputs: Inputs) -> list[str]:
    return list(dict.fromkeys(fault for validated in inputs.values() for fault in validated.faults))


def raise_faults(inputs: Inputs) -> None:
    if faults := list_faults(inputs):
        raise UserError(" ".join(faults))


def get_main_log(inputs: Inputs) -> ValidatedInput:
    return inputs.get("plays") or inputs["ratings"]


def prepare_inputs(inputs: Inputs, until: datetime | None) -> PreparedInputs:
    tables = {name: validated.valid_rows for name, validated in inputs.items()}
    if (tag_names := tables.pop("tag_names", None)) is not None:
        tag_names = tag_names.select(F.col("item").alias("tag_id"), "tag")
        tables["tags"] = (
            tables["tags"].withColumnRenamed("tag", "tag_id").join(tag_names, "tag_id", "inner").drop("tag_id")
        )
    match_counts = {}
    erased_ids = None
    if "erased" in tables:
        erased_ids = erasure.select_erased_ids(tables.pop("erased"))
        match_counts["erased"] = erasure.count_erased_users(tables, erased_ids, inputs["erased"].source.label)
        tables = {name: erasure.remove_erased_users(rows, erased_ids) for name, rows in tables.items()}
    tables |= {name: select_before(tables[name], until) for name in MAIN_LOGS if name in tables}
    tables |= _convert_track_columns(inputs, tables)
    types = id_types.choose_id_types(tables)

    matched_inputs: list[str] = [
        name
        for name in ("blocked", "excluded")
        if name in tables and (name == "blocked" or NAME_COLUMNS.keys() & tables[name].columns)
    ]
    resolved = items.resolve_items(tables, matched_inputs)
    index = ItemIndex(resolved, _get_item_type(get_main_log(inputs)))
    tables = dict(resolved.tables)
    for name in matched_inputs:
        tables[name], match_counts[name] = index.match_rows(tables[name], inputs[name].source.label)

    notes = [
        f"The input `{name}` lists {count.listed:,}, of which {count.matched:,} matched."
        for name, count in match_counts.items()
    ]
    for name, rows in tables.items():
        # The main logs' ids decided the types, and the others' rows can do nothing without a matching id.
        if name not in (*MAIN_LOGS, "aliases", "blocked") and (
            row_count := id_types.count_unconvertible_rows(rows, types)
        ):
            notes.append(f"Rows of `{name}` left out: {row_count:,}, whose ids are not integers as the log's are.")
    tables = {name: id_types.convert_ids(rows, types) for name, rows in tables.items()}
    return PreparedInputs(tables, erased_ids, match_counts, notes)


def _get_item_type(log: ValidatedInput) -> Literal["artist", "track"] | None:
    headers = log.raw.mapping.headers_by_column
    item_key = get_header_key(headers.get("item", ""))
    if headers.keys() & {"track_name", "track_mbid"} or item_key.startswith((*TRACK_HEADERS, "recording")):
        return "track"
    return "artist" if item_key in ("", *ARTIST_HEADERS) and log.source.format != "kdd" else None


def _convert_track_columns(inputs: Inputs, tables: Mapping[str, DataFrame]) -> dict[str, DataFrame]:
    """Return the inputs whose column `track` or `song` is an id, as the main log's values show."""
    candidates = [
        name
        for name in tables
        if get_header_key(inputs[name].raw.mapping.headers_by_column.get("track_name", "")) in TRACK_HEADERS
        and "track_name" not in inputs[name].source.configured_headers
        and "item" not in tables[name].columns
    ]
    log_name = get_main_log(inputs).source.name
    if not candidates or (log_name not in candidates and "item" not in tables[log_name].columns):
        return {}
    known_ids = tables.get("items") if log_name in candidates else tables[log_name]
    if not items.track_column_holds_ids(tables[candidates[0]], known_ids):
        return {}
    return {
        name: items.use_track_column_as_id(tables[name], dict(inputs[name].raw.rows.dtypes)["track_name"])
        for name in candidates
    }


def list_unread_columns(inputs: Inputs) -> dict[str, list[str]]:
    """Return each input's unread headers. Where `plays` and `ratings` share files, each reads some for the other."""
    shared_headers = {
        header
        for validated in inputs.values()
        if validated.source.shares_files
        for header in validated.raw.mapping.headers_by_column.values()
    }
    return {
        name: [
            header
            for header in validated.raw.mapping.unread_headers
            if not (validated.source.shares_files and header in shared_headers)
        ]
        for name, validated in inputs.items()
    }


def count_rejections(inputs: Inputs) -> Counter[str]:
    return sum((validated.reasons for validated in inputs.values()), Counter[str]())


def describe_inputs(inventory: Inventory, inputs: Inputs, settings: Settings, until: datetime | None) -> list[str]:
    """Return a note on everything in INPUT that a run does not use as it stands."""
    notes = []
    if reasons := count_rejections(inputs):
        top_reasons = ", ".join(f"{reason}: {count:,}" for reason, count in reasons.most_common(3))
        notes.append(f"Rejected rows: {reasons.total():,} ({top_reasons}). The table `rejected` lists them.")
    if skip_count := sum(validated.skip_count for validated in inputs.values()):
        notes.append(f"Skips left out: {skip_count:,} plays under {settings.plays.min_ms / 1000:g} s.")
    if other_count := sum(validated.left_out[NOT_A_TRACK] for validated in inputs.values()):
        notes.append(f"Podcasts and unknown tracks left out: {other_count:,}.")
    if inventory.unread_files:
        notes.append(f"Files not read: {_format_names(inventory.unread_files)}.")
    for name, headers in list_unread_columns(inputs).items():
        if headers:
            notes.append(f"Columns of `{name}` not read: {_format_names(headers)}.")
    log = get_main_log(inputs)
    if "ratings" in inputs and inputs["ratings"].source.was_plays:
        notes.append("The log has a rating column, so it is read as `ratings`.")
    if log.raw.mapping.user_from_path:
        notes.append("The log has no user column, so its users come from user.json, or from the paths' names.")
    if until and "time" not in log.rows.columns:
        notes.append("The log has no times, so --until left it whole.")
    for validated in (inputs[name] for name in MAIN_LOGS if name in inputs):
        if validated.untimed_count and (until or (settings.plays.look_back_days and validated is log)):
            notes.append(
                f"Rows of `{validated.source.name}` left out for an unknown time: {validated.untimed_count:,}."
            )
    return notes


def _format_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - MAX_LISTED_NAMES
    return ", ".join(names[:MAX_LISTED_NAMES]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")
