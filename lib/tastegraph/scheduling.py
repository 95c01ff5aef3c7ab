"""Running a run's jobs: each is kept from before, or attempted and recorded. On a small log, two run at a time."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import UTC, datetime
from importlib import import_module

from pyspark import inheritable_thread_target

from tastegraph import publishing, records
from tastegraph.context import Context
from tastegraph.errors import TooLittleData, UserError
from tastegraph.failures import is_retryable
from tastegraph.records import Record
from tastegraph.registry import REPORT_JOB, Job

ATTEMPTS = 3
"""At a job that loses a checkpoint with an executor, or a Python worker where Spark does not retry the task."""
SMALL_LOG = 500_000
"""With fewer rows than this, a job spends much of its time planning queries on one core."""


class Progress:
    """Hears of each step of a run. This one says nothing."""

    def started(self, step: str) -> None:
        pass

    def finished(self, record: Record, reused: bool) -> None:
        pass


def begin(job: Job, context: Context, earlier: Mapping[str, Record]) -> Record:
    source = None if job.requires else [context.inventory.fingerprint, context.until]
    return records.begin(job, context.settings, {name: old.fingerprint for name, old in earlier.items()}, source)


def run_jobs(jobs: Sequence[Job], context: Context, progress: Progress) -> None:
    """Add the jobs' records to those of `context`. After a failure, no other job starts."""
    waiting, running = list(jobs), set[Future[tuple[Record, bool]]]()
    with ThreadPoolExecutor(2) as pool:
        while waiting or running:
            ready = [job for job in waiting if _is_ready(job, context, others=len(waiting) + len(running) - 1)]
            for job in ready[: _at_once(context) - len(running)]:
                waiting.remove(job)
                progress.started(job.name)
                running.add(pool.submit(inheritable_thread_target(context.spark)(_run), job, _view(job, context)))
            ended, running = wait(running, return_when=FIRST_COMPLETED)
            for record, reused in (future.result() for future in ended):
                context.records = records.in_order({**context.records, record.job: record})
                progress.finished(record, reused)


def _is_ready(job: Job, context: Context, others: int) -> bool:
    return not others if job.name == REPORT_JOB else context.records.keys() >= set(job.upstream(context.settings))


def _at_once(context: Context) -> int:
    ingest = context.records.get("ingest")
    small = ingest and sum(ingest.summary["rows"].values()) < SMALL_LOG
    return 2 if small and context.settings.memory.schedule != "stages" else 1


def _view(job: Job, context: Context) -> Context:
    """A job sees the records of the jobs that it needs. The report sees all that would be published with it."""
    if job.name == REPORT_JOB:
        seen = publishing.with_carried_over(context.folder.published(), context.records, strict=False)
        return context.seeing({name: record for name, record in seen.items() if name != REPORT_JOB})
    return context.seeing({name: context.records[name] for name in job.upstream(context.settings)})


def _run(job: Job, context: Context) -> tuple[Record, bool]:
    """The job's record, and whether it is kept from before."""
    record, old = begin(job, context, context.records), context.folder.record_of(job.name)
    if old and old.status != "started" and old.fingerprint == record.fingerprint and context.folder.holds(old):
        return old, True
    attempt = first = old.attempt + 1 if old else 1
    while True:
        fresh = record.model_copy(update={"attempt": attempt, "started": datetime.now(UTC)}, deep=True)
        try:
            return _attempt(job, fresh, context.seeing({**context.records, job.name: fresh})), False
        except Exception as error:
            attempt += 1
            if attempt == first + ATTEMPTS or not is_retryable(error):
                raise


def _attempt(job: Job, record: Record, context: Context) -> Record:
    folder, began = context.folder, time.perf_counter()
    folder.record(record)
    missing = [name for name in job.inputs if name not in context.records["ingest"].tables]
    try:
        if missing:
            raise TooLittleData(f"there is no {missing[0]} input")
        import_module(f"tastegraph.jobs.{job.name}").run(context)
        record.status = "done"
    except TooLittleData as reason:
        record.status, record.reason = "skipped", str(reason)
    finally:
        context.release()
        if (stored := folder.record_of(job.name)) and stored.started != record.started:
            raise UserError(f"Another process is running {job.name} in run {folder.run}. Give each its own --run-id.")
    record.seconds = round(time.perf_counter() - began, 2)
    folder.record(record)
    return record
