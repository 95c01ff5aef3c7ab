"""Reading a run's tables with Arrow alone."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from itertools import compress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow import fs

from tastegraph.errors import TRANSIENT_FAILURE, ExecutionError, UserError
from tastegraph.ids import normalize_id
from tastegraph.records import LATEST, Manifest, Record, finished, safe_run_id
from tastegraph.registry import JOBS, writer_of


class Published:
    """The tables of one run: the one that `latest.json` named at the time of opening, or a given one."""

    def __init__(self, output: str | os.PathLike[str], run: str | None = None) -> None:
        self.output = os.fspath(output)
        self._datasets: dict[str, ds.Dataset] = {}
        try:
            self._system, self._root = _file_system(self.output)
            self.manifest = self._latest() if run is None else self._of_run(run)
        except (OSError, pa.ArrowInvalid) as error:
            error_type = ExecutionError if re.search(TRANSIENT_FAILURE, str(error)) else UserError
            raise error_type(f"Cannot read {self.output}: {str(error).splitlines()[0]}") from None

    def _latest(self) -> Manifest:
        text = self._text(LATEST)
        if text is None:
            raise UserError(f"Nothing is published in {self.output}. Run `tastegraph run INPUT {self.output}` first.")
        return Manifest.parse(text, f"{self.output}/{LATEST}")

    def _of_run(self, given: str) -> Manifest:
        run = safe_run_id(given)
        records = []
        for path in (f"runs/{run}/jobs/{job}.json" for job in JOBS):
            if (text := self._text(path)) is not None:
                if (record := Record.parse(text)) is None:
                    raise UserError(f"{self.output}/{path} is damaged. Run the pipeline again with --run-id {run}.")
                records.append(record)
        jobs = finished(records)
        if not jobs:
            raise UserError(
                f"{self.output} has no finished run {given}. The runs are the folders in {self.output}/runs."
            )
        return Manifest.of(run, jobs)

    def _text(self, path: str) -> bytes | None:
        if not self._system.get_file_info(f"{self._root}/{path}").is_file:
            return None
        with self._system.open_input_stream(f"{self._root}/{path}") as stream:
            return stream.read()

    @property
    def location(self) -> str:
        """OUTPUT as a URI or an absolute path."""
        return self._root if isinstance(self._system, fs.LocalFileSystem) else self.output.rstrip("/").partition("?")[0]

    def has(self, table: str) -> bool:
        return table in self.manifest.tables

    def dataset(self, table: str) -> ds.Dataset:
        if not self.has(table):
            job = writer_of(table)
            record = self.manifest.jobs.get(job)
            why = f"{job} was skipped, as {record.reason}" if record and record.reason else f"run the {job} job"
            why = "the input or the settings left it out" if record and not record.reason else why
            raise UserError(f"Run {self.manifest.run} has no {table} table: {why}.")
        if table not in self._datasets:
            stored_table = self.manifest.tables[table]
            with self._translate_read_errors(table):
                dataset = ds.dataset(f"{self._root}/{stored_table.path}", filesystem=self._system, format="parquet")
                row_count = dataset.count_rows()
            if row_count != stored_table.rows or not dataset.files:
                raise self._make_damage_error(table, f"it has {row_count:,} of its {stored_table.rows:,} rows")
            self._datasets[table] = dataset
        return self._datasets[table]

    def read_table(
        self, table: str, columns: Sequence[str] | None = None, row_filter: pc.Expression | None = None
    ) -> pa.Table:
        with self._translate_read_errors(table):
            return self.dataset(table).to_table(columns, row_filter)

    def iter_batches(self, table: str) -> Iterator[pa.RecordBatch]:
        with self._translate_read_errors(table):
            yield from self.dataset(table).to_batches()

    @contextmanager
    def _translate_read_errors(self, table: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowInvalid) as error:
            cause = str(error).partition("\n")[0]
            if re.search(TRANSIENT_FAILURE, cause):
                raise ExecutionError(f"Reading the table {table} failed: {cause}") from error
            if isinstance(error, PermissionError):
                raise UserError(f"Access to the table {table} is denied: {cause}") from None
            is_missing = isinstance(error, FileNotFoundError)
            raise self._make_damage_error(table, "it is missing" if is_missing else "a file is corrupt") from None

    def _make_damage_error(self, table: str, reason: str) -> UserError:
        path = f"{self.output}/{self.manifest.tables[table].path}"
        return UserError(f"The table {table} in {path} is damaged: {reason}. Run the pipeline again.")

    def remove_blocked_rows(self, rows: pa.Table, column: str) -> pa.Table:
        return rows.filter(pc.invert(pc.is_in(rows[column], self.blocked_items))) if len(self.blocked_items) else rows

    def get_job_settings(self, job: str) -> dict[str, Any]:
        """Return the settings section named after `job`, as that job ran with it. Later jobs may have had others."""
        return self.manifest.jobs[job].settings[job]

    @cached_property
    def blocked_items(self) -> pa.Array:
        """The ids of the items that no answer may offer."""
        if not self.has("blocked"):
            return pa.array([], self.dataset("catalogue").schema.field("item").type)
        return self.read_table("blocked")["item"].combine_chunks()

    def rows(self, table: str, key: str, value: Any, columns: Sequence[str] | None = None) -> pa.Table:
        """The rows whose `key` reads as `value` does."""
        rows = self._select_rows(table, key, str(value), columns)
        # An id may be asked for as the input spelled it, and is stored in one spelling.
        normalized_id = normalize_id(str(value))
        return (
            rows if len(rows) or normalized_id == str(value) else self._select_rows(table, key, normalized_id, columns)
        )

    def _select_rows(self, table: str, key: str, text: str, columns: Sequence[str] | None) -> pa.Table:
        dataset = self.dataset(table)
        found = typed(text, dataset.schema.field(key).type)
        wanted = pc.scalar(False) if found is None else pc.field(key) == found
        with self._translate_read_errors(table), ThreadPoolExecutor(pa.cpu_count()) as pool:
            groups = [group for file in dataset.get_fragments() for group in file.split_by_row_group(wanted)]
            groups = list(compress(groups, pool.map(lambda group: _holds(group, key, found), groups)))
            return ds.FileSystemDataset(groups, dataset.schema, dataset.format, self._system).to_table(columns, wanted)

    @cached_property
    def listeners(self) -> int:
        """How many users have a listen."""
        return self.manifest.jobs["ingest"].summary["users"]


def _holds(group: ds.ParquetFileFragment, key: str, value: pa.Scalar) -> bool:
    """Users are spread over blocks by hash, so many row groups' ranges fit an id. The dictionary tells quickly."""
    with pq.ParquetFile(group.open(), metadata=group.metadata, read_dictionary=[key]) as file:
        chunks = file.read_row_group(group.row_groups[0].id, [key], use_threads=False).column(0).chunks
    return any(pc.index(getattr(chunk, "dictionary", chunk), value).as_py() >= 0 for chunk in chunks)


def typed(value: Any, kind: pa.DataType) -> pa.Scalar | None:
    """The id of that type whose text is the value's, if there can be one."""
    try:
        found = pa.scalar(str(value), pa.string()).cast(kind)
    except pa.ArrowInvalid, UnicodeError:
        return None
    return found if found.cast(pa.string()).as_py() == str(value) else None


def _file_system(output: str) -> tuple[fs.FileSystem, str]:
    if re.match(r"\w+://", output) and not output.startswith("file:"):
        system, root = fs.FileSystem.from_uri(re.sub(r"^s3[an]:", "s3:", output))
        return system, root.rstrip("/")
    return fs.LocalFileSystem(), os.path.abspath(re.sub(r"^file:(//)?", "", output))
