"""Deletes expired runs, and the outputs of a run's earlier attempts. Only names that a run writes are deleted."""

import re
import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from tastegraph.output import RunFolder
from tastegraph.pipeline.erasures import ERASURE_FILE, get_erasure_time
from tastegraph.records import Manifest, Record, position
from tastegraph.registry import JOBS
from tastegraph.settings import Publish
from tastegraph.storage import Storage

SECONDS_PER_DAY = 86_400
_TABLE_NAMES = "|".join(table for job in JOBS.values() for table in job.tables)
TABLE_DIRECTORY = rf"(?:{_TABLE_NAMES}|internal/\w+)(?:\.\d+)?"
OUTPUT_FILE = r"tuned(?:\.\d+)?\.toml|report(?:\.\d+)?\.html"
PART_FILE = r"\.?(?:part-\d+.*|_SUCCESS(?:\.crc)?)|_temporary|__magic.*|_(?:committed|started)_.*|\.spark-staging.*"
"""What Spark's committers leave in a table's directory. They differ in what follows a part's number."""
TEMPORARY_FILE = r"\..+\.[0-9a-f]{32}"
"""What `Storage.replace` leaves if its process is killed."""


def expire_runs(current: RunFolder, config: Publish) -> list[RunFolder]:
    """Return the runs to delete. Each is marked and loses its job records now, so that it cannot be published."""
    runs = current.list_runs()
    manifests = {run.run: manifest for run in runs if (manifest := run.finished())}
    protected_ids = {current.run}
    for manifest in (current.published(), manifests.get(current.run)):
        protected_ids |= _get_referenced_run_ids(manifest)
    expired_ids = _select_by_count(runs, manifests, config.keep_runs)
    expired_ids |= {run.run for run in runs if _is_expired(run, manifests.get(run.run), config)}
    expired_runs = [run for run in runs if run.run in expired_ids - protected_ids]
    for run in expired_runs:
        run.update_marker(expired=True)
        _delete_entries(run.storage, f"{run.path}/jobs", rf"(?:{'|'.join(JOBS)})\.json|{TEMPORARY_FILE}")
    return expired_runs


def delete_runs(expired_runs: Iterable[RunFolder]) -> None:
    """Delete each run's marker last, so that a later run completes a deletion that was interrupted."""
    for run in expired_runs:
        storage = run.storage
        _delete_outputs(run, set())
        if run.run.startswith("demo-"):
            for name in storage.names(f"{run.path}/input"):
                _delete_entries(storage, f"{run.path}/input/{name}", PART_FILE)
            _delete_entries(storage, f"{run.path}/input", "")
        _delete_entries(storage, run.path, rf"manifest\.json|{re.escape(ERASURE_FILE)}|{TEMPORARY_FILE}")
        _delete_entries(storage, run.path, r"run\.json")


def delete_earlier_attempts(current: RunFolder, manifest: Manifest, previous_manifest: Manifest | None) -> None:
    """Readers may still hold `previous_manifest`, so its tables stay, unless the run has erased users."""
    manifests = [manifest, current.published()]
    records: list[Record] = []
    if "erased" not in manifest.jobs["ingest"].summary["rows"]:
        manifests.append(previous_manifest)
        records += current.records().values()
    for referenced_manifest in filter(None, manifests):
        records += referenced_manifest.jobs.values()
    _delete_outputs(current, {path for record in records for path in record.paths})


def _select_by_count(runs: list[RunFolder], manifests: dict[str, Manifest], keep_runs: int | None) -> set[str]:
    """Return the finished runs that are older than the newest `keep_runs`. A refused run is not one of those."""
    if keep_runs is None:
        return set()
    uncounted_ids = {run.run for run in runs if {"refused", "expired"} & run.read_marker_flags()}
    kept_ids: set[str] = set()
    remaining_count = keep_runs
    for run_id in sorted(manifests, key=lambda run_id: position(manifests[run_id].jobs), reverse=True):
        if remaining_count:
            kept_ids |= _get_referenced_run_ids(manifests[run_id])
            remaining_count -= run_id not in uncounted_ids
    return manifests.keys() - kept_ids


def _is_expired(run: RunFolder, manifest: Manifest | None, config: Publish) -> bool:
    if "expired" in run.read_marker_flags():
        return True
    erasure_time = get_erasure_time(run)
    is_erasure_due = erasure_time is not None and datetime.now(UTC) >= erasure_time + timedelta(config.erasure_days)
    if not is_erasure_due and config.keep_days is None:
        return False
    if manifest is None and not run.is_abandoned():
        return False
    start_time = position(manifest.jobs)[1].timestamp() if manifest else run.last_written()
    age_days = (time.time() - start_time) / SECONDS_PER_DAY
    return is_erasure_due or (config.keep_days is not None and age_days > config.keep_days)


def _get_referenced_run_ids(manifest: Manifest | None) -> set[str]:
    if manifest is None:
        return set()
    return {manifest.run, *(path.split("/")[1] for record in manifest.jobs.values() for path in record.paths)}


def _delete_outputs(run: RunFolder, kept_paths: set[str]) -> None:
    storage = run.storage
    internal_names = [f"internal/{name}" for name in storage.names(f"{run.path}/internal")]
    for name in [*storage.names(run.path), *internal_names]:
        if f"runs/{run.run}/{name}" in kept_paths:
            continue
        if re.fullmatch(TABLE_DIRECTORY, name):
            _delete_entries(storage, f"{run.path}/{name}", PART_FILE)
        elif re.fullmatch(OUTPUT_FILE, name):
            storage.delete(f"{run.path}/{name}")
    _delete_entries(storage, f"{run.path}/internal", "")


def _delete_entries(storage: Storage, directory: str, pattern: str) -> None:
    """Delete the entries whose names match `pattern`, and then the directory if it is empty."""
    if not storage.is_folder(directory):
        return
    names = storage.names(directory)
    matching_names = [name for name in names if re.fullmatch(pattern, name)]
    for name in matching_names:
        storage.delete(f"{directory}/{name}")
    if matching_names == names:
        storage.delete(directory)
