"""The last step of a run: replacing `latest.json`, if the run is whole, agrees with itself, and is the newest."""

import shlex
from collections.abc import Mapping
from typing import Literal

from tastegraph.errors import DamagedFileError, UserError
from tastegraph.output import RunFolder
from tastegraph.pipeline import erasures, retention
from tastegraph.pipeline.lock import PublishLock
from tastegraph.records import LATEST, Manifest, Record, in_order, position
from tastegraph.registry import REPORT_JOB
from tastegraph.settings import Publish
from tastegraph.storage import shown

When = Literal["if newest", "always", "never"]


def publish(
    folder: RunFolder, records: Mapping[str, Record], settings: Publish, when: When = "if newest", force: bool = False
) -> Manifest:
    """Finish a run, and publish it with the published jobs that it did not run and that still agree with it.

    `force` overrides the checks against the published run, and replaces a damaged `latest.json`. With `when` set to
    "always", no old run is deleted, since that caller has none of the pipeline's retention settings.
    """
    records = _whole(folder, records)
    folder.finish(manifest := Manifest.of(folder.run, records))
    erasures.mark_runs_with_erased_users(folder, records["ingest"])
    with PublishLock(folder.storage, folder.output) as lock:
        old = _read_published_manifest(folder, force)
        older = old is not None and position(records) < position(old.jobs)
        if when == "never" or (older and when == "if newest"):
            manifest.unpublished = "a later run is published" if when != "never" else "you asked for that"
        else:
            try:
                if not force:
                    _validate_against_published(folder, manifest, old, older, settings.min_share)
                if old and not older:
                    manifest = Manifest.of(folder.run, _carry_over_intact_jobs(folder, old, records))
            except UserError:
                if when == "if newest":
                    folder.update_marker(refused=True)
                raise
            lock.verify_ownership()
            _replace(folder, manifest)
        folder.update_marker(refused=False)
        expired_runs = [] if when == "always" else retention.expire_runs(folder, settings)
    retention.delete_earlier_attempts(folder, manifest, old)
    retention.delete_runs(expired_runs)
    return manifest


def _read_published_manifest(folder: RunFolder, force: bool) -> Manifest | None:
    try:
        return folder.published()
    except DamagedFileError:
        if force:
            return None
        raise


def _carry_over_intact_jobs(folder: RunFolder, published: Manifest, records: Mapping[str, Record]) -> dict[str, Record]:
    merged_records = with_carried_over(published, records)
    damaged_jobs = [name for name, record in merged_records.items() if name not in records and not folder.holds(record)]
    if damaged_jobs:
        raise UserError(
            f"The published tables of {', '.join(damaged_jobs)} are damaged, so nothing is published. "
            f"Run those jobs too: --only {','.join([*records, *damaged_jobs])}."
        )
    return merged_records


def with_carried_over(
    published: Manifest | None, fresh: Mapping[str, Record], strict: bool = True
) -> dict[str, Record]:
    """`fresh`, and the other published jobs that agree with it. If `strict`, one that does not is an error."""
    together, stale = dict(fresh), []
    for name, record in published.jobs.items() if published else ():
        if name not in fresh and record.agrees_with(together):
            together[name] = record
        elif name not in fresh and record.status == "done" and name != REPORT_JOB:
            stale.append(name)
    if stale and strict:
        raise UserError(
            f"The published tables of {', '.join(stale)} would be out of date, so nothing is published. "
            f"Run those jobs too: --only {','.join([*fresh, *stale])}."
        )
    return in_order(together)


def _whole(folder: RunFolder, records: Mapping[str, Record]) -> dict[str, Record]:
    """A report that is out of date is left out. Any other such job is an error."""
    if "ingest" not in records:
        raise UserError(f"Run {folder.run} has no finished jobs in {shown(folder.output)}. Run ingest first.")
    for name, record in records.items():
        if record.status == "started":
            raise UserError(f"Job {name} did not finish in run {folder.run}, so nothing is published. Run it again.")
        if not folder.holds(record):
            raise UserError(
                f"A table of job {name} in run {folder.run} is damaged, so nothing is published. Run it again."
            )
        if name != REPORT_JOB and not record.agrees_with(records):
            raise UserError(
                f"Job {name} ran before a job that it needs changed, so nothing is published. Run it again."
            )
    return {name: record for name, record in records.items() if record.agrees_with(records)}


def _validate_against_published(
    folder: RunFolder, new: Manifest, old: Manifest | None, is_older: bool, min_share: float
) -> None:
    """Refuse a run that would bring back an erased user or a blocked item, or whose input has collapsed."""
    advice = f"To insist: tastegraph publish {shlex.quote(shown(folder.output))} --run-id {new.run} --force"
    if findings := erasures.find_withdrawn_data(
        folder, new.jobs["ingest"], old.jobs["ingest"] if old else None, is_older
    ):
        raise UserError(f"Run {new.run} {' and '.join(findings)} since it ran, so nothing is published. {advice}")
    if old is None or is_older:
        return
    for name in ("plays", "ratings"):
        now, before = (manifest.tables[name].rows if name in manifest.tables else 0 for manifest in (new, old))
        if now < min_share * before:
            raise UserError(
                f"Run {new.run} has {now:,} rows of {name}, and the published run has {before:,}, so nothing is "
                f"published. Check INPUT. {advice}"
            )


def _replace(folder: RunFolder, manifest: Manifest) -> None:
    if "expired" in folder.read_marker_flags() or not folder.storage.exists(f"{folder.path}/jobs"):
        raise UserError(f"Run {folder.run} has just been pruned, so nothing is published.")
    own = folder.records()
    for name, record in manifest.jobs.items():
        if own.get(name) != record:
            folder.record(record)
    folder.finish(manifest)
    folder.storage.replace(f"{folder.output}/{LATEST}", manifest.model_dump_json(indent=1))
