"""The record that each job leaves, and the manifest that `latest.json` holds. Neither needs Spark to be read."""

import hashlib
import json
import re
import shlex
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache, reduce
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from tastegraph.errors import DamagedFileError, UserError
from tastegraph.registry import JOBS, REPORT_JOB, Job
from tastegraph.settings import Settings

FORMAT = 1
LATEST, REPORT = "latest.json", "report.html"


class Table(BaseModel):
    path: str
    """Relative to OUTPUT."""
    rows: int
    columns: dict[str, str]


class Record(BaseModel):
    job: str
    status: Literal["started", "done", "skipped"] = "started"
    reason: str | None = None
    seconds: float = 0
    started: datetime | None = None
    attempt: int = 1
    fingerprint: str
    upstream: dict[str, str] = {}
    settings: dict[str, Any] = {}
    summary: dict[str, Any] = {}
    notes: list[str] = []
    tables: dict[str, Table] = {}
    internal: dict[str, Table] = {}
    """Tables that only later jobs read."""
    files: dict[str, str] = {}
    """Other things that it wrote, by name, relative to OUTPUT."""

    @classmethod
    def parse(cls, text: bytes) -> Record | None:
        """Return None for a damaged record, so that its job counts as not run."""
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            return None

    @property
    def paths(self) -> list[str]:
        return [*(table.path for table in (*self.tables.values(), *self.internal.values())), *self.files.values()]

    def agrees_with(self, others: Mapping[str, Record]) -> bool:
        """Whether the jobs that this one read are among `others`, unchanged. A report reads them all."""
        if self.job == REPORT_JOB and others.keys() - {REPORT_JOB} != self.upstream.keys():
            return False
        return all(name in others and others[name].fingerprint == mark for name, mark in self.upstream.items())


class Manifest(BaseModel):
    format: int = FORMAT
    run: str
    settings: dict[str, Any]
    jobs: dict[str, Record]
    tables: dict[str, Table]
    report: str | None = None
    unpublished: str | None = Field(None, exclude=True)
    """Why the run is not the one in `latest.json`, if it is not."""

    @classmethod
    def of(cls, run: str, records: Mapping[str, Record]) -> Manifest:
        settings: dict[str, Any] = {}
        entries = [(name, key, value) for name, record in records.items() for key, value in record.settings.items()]
        # Jobs that ran alone may disagree. The job that a section is named after comes last, so its values hold.
        for _, key, value in sorted(entries, key=lambda entry: entry[0] == entry[1].partition(".")[0]):
            *groups, name = key.split(".")
            group = reduce(lambda tree, step: tree.setdefault(step, {}), groups, settings)
            group[name] = {**group.get(name, {}), **value} if isinstance(value, dict) else value
        tables = {name: table for record in records.values() for name, table in record.tables.items()}
        report = records[REPORT_JOB].files.get(REPORT) if REPORT_JOB in records else None
        return cls(run=run, settings=settings, jobs=dict(records), tables=tables, report=report)

    @classmethod
    def parse(cls, text: bytes, where: str) -> Manifest:
        try:
            fields = json.loads(text)
        except ValueError:
            if not text.lstrip(b" \r\n\0").startswith(b"{") and text.strip(b" \r\n\0"):
                raise UserError(f"{where} is not a file that tastegraph wrote. Use another OUTPUT.") from None
            output = shlex.quote(where.rpartition("/")[0])
            raise DamagedFileError(
                f"{where} is empty or truncated. To publish the newest finished run again: "
                f"tastegraph publish {output} --force"
            ) from None
        try:
            if fields["format"] > FORMAT:
                raise UserError(f"{where} was written by a later tastegraph (format {fields['format']}). Upgrade.")
            return cls.model_validate(fields)
        except ValueError, KeyError, TypeError, ValidationError:
            raise UserError(f"{where} is not a file that tastegraph wrote. Use another OUTPUT.") from None


def begin(job: Job, settings: Settings, upstream: Mapping[str, str], source: Any = None) -> Record:
    """A job's record before it runs, given the fingerprints of the jobs that it needs and what `ingest` would read."""
    everything = settings.model_dump(mode="json")
    own = {key: reduce(dict.__getitem__, key.split("."), everything) for key in job.settings}
    needed = {name: upstream[name] for name in (upstream if job.name == REPORT_JOB else job.upstream(settings))}
    given = [key for key in sorted(settings.assignments()) if key.partition(".")[0] in job.tunes]
    facts = json.dumps([code_version(), job.name, own, given, needed, source], sort_keys=True, default=str)
    fingerprint = hashlib.sha256(facts.encode()).hexdigest()[:20]
    return Record(job=job.name, fingerprint=fingerprint, upstream=needed, settings=own)


def in_order(records: Mapping[str, Record]) -> dict[str, Record]:
    return {name: records[name] for name in JOBS if name in records}


def finished(records: Iterable[Record]) -> dict[str, Record]:
    """Of some records in run order, those that ended and agree with the ones before them."""
    found: dict[str, Record] = {}
    for record in records:
        if record.status != "started" and record.agrees_with(found):
            found[record.job] = record
    return found


def position(records: Mapping[str, Record]) -> tuple[datetime, datetime]:
    """What orders runs: the end of their history, then the time at which they read INPUT."""
    ingest = records["ingest"]
    started, until = ingest.started or datetime.fromtimestamp(0, UTC), ingest.summary.get("until")
    return min(started, datetime.fromisoformat(until)) if until else started, started


@cache
def code_version() -> str:
    sources = sorted(
        path for path in Path(__file__).parent.rglob("*") if path.suffix in (".py", ".toml", ".html", ".css", ".js")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def safe_run_id(given: str) -> str:
    """A folder name for any run id, such as Airflow's. Different ids get different names."""
    safe = re.sub(r"[^A-Za-z0-9._-]+", "-", given).strip("._-")[:80]
    if not given:
        raise UserError("The run id is empty. Give --run-id some text.")
    return given if safe == given else f"{safe or 'run'}-{hashlib.sha256(given.encode()).hexdigest()[:8]}"
