"""A whole run, one job of a run, and publishing a finished run."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from os import PathLike
from typing import Any

from pyspark.sql import SparkSession

from tastegraph import publishing, records, registry
from tastegraph.context import Context
from tastegraph.errors import DamagedFileError, UserError
from tastegraph.failures import translate_spark_errors
from tastegraph.ingest.discovery import discover_inputs
from tastegraph.ingest.sources import Inventory
from tastegraph.output import RunFolder
from tastegraph.pipeline.erasures import get_erasure_time
from tastegraph.records import Manifest, Record
from tastegraph.registry import REPORT_JOB
from tastegraph.request import Request
from tastegraph.scheduling import Progress, begin, run_jobs
from tastegraph.session import is_small, session
from tastegraph.settings import Settings, load


def run(
    input: str | PathLike[str],
    output: str | PathLike[str],
    *,
    settings: Settings | Mapping[str, Any] | None = None,
    conf: str | PathLike[str] | None = None,
    only: str | Iterable[str] | None = None,
    run_id: str | None = None,
    until: str | date | None = None,
    publish: bool = True,
    spark: SparkSession | None = None,
    master: str | None = None,
    progress: Progress | None = None,
) -> Manifest:
    """Run the jobs on `input`, publish their tables under `output`, and return the run's manifest.

    `settings`, such as `{"als.rank": 32}`, override those in the TOML file `conf`. A `spark` session that is given,
    or already active, is left running. A mistake raises `UserError`, and the last good run stays published. If the
    run is not published, because of `publish` or of a later run, the manifest's `unpublished` says why.
    """
    given = settings.model_dump(exclude_unset=True) if isinstance(settings, Settings) else settings
    request = Request.of(input, output, load(None if conf is None else str(conf), given), run_id, until)
    names = [name.strip() for name in only.split(",")] if isinstance(only, str) else only
    jobs, progress = registry.plan(names, request.settings), progress or Progress()
    with _context(request, spark, master, progress, reads_input=True) as context:
        planned: dict[str, Record] = {}
        for job in jobs:
            planned[job.name] = begin(job, context, planned)
        old = context.folder.published()
        if publish and old and not (request.until and request.until < records.position(old.jobs)[0]):
            publishing.with_carried_over(old, planned)
        context.folder.claim()
        run_jobs(jobs, context, progress)
        progress.started(registry.PUBLISH)
        when: publishing.When = "if newest" if publish else "never"
        return publishing.publish(context.folder, context.records, request.settings.publish, when)


def run_alone(
    name: str, request: Request, spark: SparkSession | None = None, progress: Progress | None = None
) -> Manifest | None:
    """Run one job on the records that other processes left in the run's folder. `publish` returns the manifest."""
    progress = progress or Progress()
    with _context(request, spark, None, progress, reads_input=name == "ingest") as context:
        if name == registry.PUBLISH:
            return publishing.publish(
                context.folder, context.folder.read_records_to_publish(), request.settings.publish
            )
        earlier = context.folder.records()
        job = registry.JOBS[name]
        for needed in job.upstream(request.settings):
            if needed not in earlier or earlier[needed].status == "started":
                raise UserError(f"{name} needs {needed}, which has not finished in run {request.run_id}. Run it first.")
            if not context.folder.holds(earlier[needed]):
                raise UserError(
                    f"{name} needs {needed}, whose tables in run {request.run_id} are damaged. Run it again."
                )
            context.records[needed] = earlier[needed]
        for record in context.records.values():
            for needed in record.upstream.keys() & context.records.keys():
                if record.upstream[needed] != earlier[needed].fingerprint:
                    raise UserError(f"{name} needs {record.job}, which ran before {needed} changed. Run it again.")
        if name == REPORT_JOB:
            context.records = records.finished(record for record in earlier.values() if record.job != name)
        context.folder.claim()
        run_jobs([job], context, progress)
        return None


def publish(
    output: str | PathLike[str], run_id: str | None = None, *, force: bool = False, spark: SparkSession | None = None
) -> Manifest:
    """Publish a finished run, even an older one than the published.

    `force` publishes it even if its input has collapsed, or it holds an erased user or a blocked item. `force` also
    replaces a damaged `latest.json`, and then `run_id` defaults to the newest finished run that was not refused.
    """
    request = Request.of(output, output, Settings(), run_id, None)
    with _context(request, spark, None, Progress(), reads_input=False) as context:
        run_directory = _select_run_for_repair(context.folder, force) if run_id is None else context.folder
        manifest = run_directory.finished()
        jobs = manifest.jobs if manifest else run_directory.read_records_to_publish()
        return publishing.publish(run_directory, jobs, request.settings.publish, "always", force)


def _select_run_for_repair(directory: RunFolder, force: bool) -> RunFolder:
    try:
        directory.published()
    except DamagedFileError:
        if not force:
            raise
        manifests = [
            manifest
            for run_directory in directory.list_runs()
            if not run_directory.read_marker_flags()
            and not get_erasure_time(run_directory)
            and (manifest := run_directory.finished())
        ]
        if manifests:
            newest = max(manifests, key=lambda manifest: records.position(manifest.jobs))
            return RunFolder(directory.spark, directory.output, newest.run)
    raise UserError("Name the run to publish with --run-id. The runs are the directories in OUTPUT/runs.")


@contextmanager
def _context(
    request: Request, spark: SparkSession | None, master: str | None, progress: Progress, reads_input: bool
) -> Iterator[Context]:
    progress.started("starting Spark")
    with (
        session(spark, master, reads_input and is_small(request.input)) as spark,
        translate_spark_errors(request.output),
    ):
        folder = RunFolder(spark, request.output, request.run_id)
        inventory = (
            discover_inputs(spark, request.input, request.settings, request.until) if reads_input else Inventory()
        )
        inventory.raise_faults()
        yield Context(folder, request.settings, inventory, request.until)
