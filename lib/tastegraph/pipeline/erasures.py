"""Finds the stored runs that hold a user who was erased, or offer an item that was blocked, after they ran.

No erased id is stored: `ingest` keeps the ids' hashes in its internal table `erased`.
"""

from contextlib import suppress
from datetime import datetime
from functools import reduce

from pydantic import BaseModel, ValidationError
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.blocks.hashing import key_of
from tastegraph.ingest.erasure import split_into_fields
from tastegraph.ingest.ids import normalize_id_column
from tastegraph.ingest.schema import USER_COLUMNS
from tastegraph.output import RunFolder
from tastegraph.records import Record

ERASURE_FILE = "erasure.json"


class ErasureCheck(BaseModel):
    """The result of searching one run for erased users."""

    ingest_started: datetime | None
    """Identifies the attempt of `ingest` that was searched."""
    erased_digest: str
    """Identifies the set of erased users."""
    erasure_time: datetime | None
    """When a user whom the run holds was first erased, or None if it holds none."""


def mark_runs_with_erased_users(current: RunFolder, ingest: Record) -> None:
    """Search the runs that started before `ingest` for the users that it erased, and store each result in its run."""
    if "erased" not in ingest.internal:
        return
    digest = ingest.summary["erased_digest"]
    for run in current.list_runs():
        record = run.record_of("ingest")
        if run.run == current.run or (record and not _is_earlier(record, ingest)):
            continue
        check = _read_check(run, record)
        if check and (check.erasure_time or check.erased_digest == digest):
            continue
        if record and record.status == "done":
            holds_erased_user = not run.holds(record) or _holds_erased_user(run, record, ingest)
        elif run.finished() or run.is_abandoned():
            holds_erased_user = True  # Without a record, its files cannot be searched.
        else:
            continue
        check = ErasureCheck(
            ingest_started=record.started if record else None,
            erased_digest=digest,
            erasure_time=ingest.started if holds_erased_user else None,
        )
        run.storage.replace(f"{run.path}/{ERASURE_FILE}", check.model_dump_json(indent=1))


def get_erasure_time(run: RunFolder) -> datetime | None:
    """Return when a user whom `run` holds was first erased, or None."""
    if not run.storage.exists(f"{run.path}/{ERASURE_FILE}"):
        return None
    check = _read_check(run, run.record_of("ingest"))
    return check.erasure_time if check else None


def find_withdrawn_data(
    run: RunFolder, ingest: Record, published_ingest: Record | None, is_backfill: bool
) -> list[str]:
    """Describe what `run` would publish again that has been erased or blocked. The list is empty if nothing is.

    A run that read its INPUT after the published one, and is no backfill, has the current lists itself.
    """
    published = (
        published_ingest if published_ingest and (is_backfill or _is_earlier(ingest, published_ingest)) else None
    )
    findings = []
    if get_erasure_time(run) or (published and _holds_erased_user(run, ingest, published)):
        findings.append("holds a user who has been erased")
    if published and _offers_blocked_item(run, ingest, published):
        findings.append("offers an item that has been blocked")
    return findings


def _is_earlier(record: Record, other: Record) -> bool:
    return record.started is None or (other.started is not None and record.started < other.started)


def _read_check(run: RunFolder, ingest: Record | None) -> ErasureCheck | None:
    """Return the stored result, unless it is damaged or `ingest` has run again since."""
    path = f"{run.path}/{ERASURE_FILE}"
    if run.storage.exists(path):
        with suppress(ValidationError):
            check = ErasureCheck.model_validate_json(run.storage.read(path))
            if ingest is None or check.ingest_started == ingest.started:
                return check
    return None


def _holds_erased_user(run: RunFolder, ingest: Record, erasing_ingest: Record) -> bool:
    erased_table = erasing_ingest.internal.get("erased")
    if erased_table is None or ingest.summary.get("erased_digest") == erasing_ingest.summary["erased_digest"]:
        return False
    id_columns = [
        run.read(table).select(F.col(column).cast("string").alias("user"))
        for name, table in ingest.tables.items()
        for column in USER_COLUMNS
        if column in table.columns and name != "daily_plays"
    ]
    id_columns.append(run.read(ingest.tables["rejected"]).select(F.explode(split_into_fields(F.col("text")))))
    users = reduce(DataFrame.union, id_columns).distinct()
    user_hashes = users.select(key_of(normalize_id_column(F.col("user"))).alias("user_hash"))
    return not user_hashes.join(run.read(erased_table), "user_hash", "left_semi").isEmpty()


def _offers_blocked_item(run: RunFolder, ingest: Record, blocking_ingest: Record) -> bool:
    def read_items(record: Record, table: str) -> DataFrame:
        return run.read(record.tables[table]).select(normalize_id_column(F.col("item").cast("string")).alias("item"))

    if "blocked" not in blocking_ingest.tables:
        return False
    items = read_items(ingest, "catalogue").join(read_items(blocking_ingest, "blocked"), "item", "left_semi")
    if "blocked" in ingest.tables:
        items = items.join(read_items(ingest, "blocked"), "item", "left_anti")
    return not items.isEmpty()
