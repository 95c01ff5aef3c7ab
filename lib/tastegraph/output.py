"""One run's folder under OUTPUT: its tables and its records."""

import json
import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count

from py4j.protocol import Py4JJavaError
from pyspark.sql import DataFrame, SparkSession

from tastegraph.blocks import files
from tastegraph.concurrency import at_once
from tastegraph.errors import UserError
from tastegraph.failures import is_corrupt_data_error
from tastegraph.globs import literal
from tastegraph.records import FORMAT, LATEST, Manifest, Record, Table
from tastegraph.registry import JOBS
from tastegraph.storage import Storage, shown

FOR_LOOK_UP = {"parquet.block.row.count.limit": str(files.ROWS_A_GROUP), "parquet.size.statistics.enabled": "false"}

FOR_CELLS = {
    "compression": "none",
    "parquet.enable.dictionary": "false",
    "parquet.block.row.count.limit": "1",
    "parquet.column.statistics.enabled#cell": "false",
}
"""A row group for each cell, so that a reader holds one at a time and skips the kinds that it does not want."""
ABANDONED_AFTER_SECONDS = 2 * 86_400
"""An unfinished run counts as in progress until it has written no record for this long."""


class RunFolder:
    def __init__(self, spark: SparkSession, output: str, run: str) -> None:
        self.spark, self.storage, self.run = spark, Storage(spark), run
        self.output = self.storage.absolute(output)
        self.path = f"{self.output}/runs/{run}"
        self._own: set[str] = set()

    def claim(self) -> None:
        """Mark the folder as that of a run in progress. One that holds someone else's files is refused."""
        if self.storage.exists(self.output) and not self.storage.is_folder(self.output):
            raise UserError(f"OUTPUT {shown(self.output)} is a file. Name a folder.")
        self.published()
        names = self.storage.names(self.path)
        if "run.json" not in names:
            if any(not name.startswith(".") for name in names):
                raise UserError(f"{shown(self.path)} holds files that tastegraph did not write. Use another --run-id.")
            marker = {"format": FORMAT, "started": datetime.now(UTC).isoformat()}
            self.storage.replace(f"{self.path}/run.json", json.dumps(marker))
        self.update_marker(expired=False)
        self.storage.delete(f"{self.path}/manifest.json")

    def list_runs(self) -> list[RunFolder]:
        """Return every run in this OUTPUT that tastegraph wrote."""
        runs = (RunFolder(self.spark, self.output, name) for name in self.storage.names(f"{self.output}/runs"))
        return [run for run in runs if run.is_ours()]

    def read_marker_flags(self) -> set[str]:
        """Return which of `refused` and `expired` are set in `run.json`."""
        return {name for name, value in self._read_marker().items() if value is True}

    def update_marker(self, **flags: bool) -> None:
        marker = self._read_marker()
        if any(marker.get(name, False) != value for name, value in flags.items()):
            self.storage.replace(f"{self.path}/run.json", json.dumps(marker | flags))

    def _read_marker(self) -> dict[str, object]:
        path = f"{self.path}/run.json"
        with suppress(ValueError):
            if self.storage.exists(path) and isinstance(marker := json.loads(self.storage.read(path)), dict):
                return marker
        return {"format": FORMAT}

    def is_abandoned(self) -> bool:
        return time.time() - self.last_written() > ABANDONED_AFTER_SECONDS

    def published(self) -> Manifest | None:
        return self._manifest(f"{self.output}/{LATEST}")

    def is_ours(self) -> bool:
        return self.storage.is_folder(self.path) and self.storage.exists(f"{self.path}/run.json")

    def finished(self) -> Manifest | None:
        """The run's own manifest, which it has from its last step until it is resumed. None if it is unreadable."""
        try:
            return self._manifest(f"{self.path}/manifest.json")
        except UserError:
            return None

    def finish(self, manifest: Manifest) -> None:
        self.storage.replace(f"{self.path}/manifest.json", manifest.model_dump_json(indent=1))

    def last_written(self) -> float:
        """When a record was, in seconds since 1970."""
        paths = filter(self.storage.exists, (f"{self.path}/run.json", f"{self.path}/jobs"))
        return max(file.modified for path in paths for file in self.storage.files(path)) / 1000

    def _manifest(self, path: str) -> Manifest | None:
        return Manifest.parse(self.storage.read(path), shown(path)) if self.storage.exists(path) else None

    def records(self) -> dict[str, Record]:
        """This run's records, in run order."""
        return {job: record for job in JOBS if (record := self.record_of(job))}

    def read_records_to_publish(self) -> dict[str, Record]:
        """Return `records`, unless one is damaged: publishing without it would drop its job's tables."""
        records = self.records()
        for job in JOBS:
            if job not in records and self.storage.exists(f"{self.path}/jobs/{job}.json"):
                raise UserError(
                    f"The record of job {job} in run {self.run} is damaged, so nothing is published. Run it again."
                )
        return records

    def record_of(self, job: str) -> Record | None:
        path = f"{self.path}/jobs/{job}.json"
        return Record.parse(self.storage.read(path)) if self.storage.exists(path) else None

    def record(self, record: Record) -> None:
        self.storage.replace(f"{self.path}/jobs/{record.job}.json", record.model_dump_json(indent=1))

    def holds(self, record: Record) -> bool:
        """Whether what a job wrote is still there, with all its rows."""
        if not all(self.storage.exists(f"{self.output}/{path}") for path in record.paths):
            return False
        tables = (
            table for table in (*record.tables.values(), *record.internal.values()) if table.path not in self._own
        )
        try:
            return all(self.storage.parquet_rows(f"{self.output}/{table.path}") == table.rows for table in tables)
        except Py4JJavaError as error:
            if is_corrupt_data_error(error):
                return False
            raise

    def write_text(self, name: str, text: str, attempt: int) -> str:
        stem, dot, ending = name.rpartition(".")
        path = self._new_path(stem, attempt, dot + ending)
        self.storage.replace(f"{self.output}/{path}", text)
        return path

    def write(self, name: str, rows: DataFrame, options: dict[str, str], attempt: int = 1) -> Table:
        path = self._new_path(name, attempt)
        folder, encoded = f"{self.output}/{path}", files.as_files(rows) if options is FOR_LOOK_UP else None
        if encoded is None:
            # Measures seldom repeat enough to pay for the hashing.
            plain = {f"parquet.enable.dictionary#{name}": "false" for name, kind in rows.dtypes if kind == "double"}
            rows.write.options(**options, **plain).parquet(folder)
        elif not self._write_files(encoded, folder):
            rows.limit(0).write.parquet(folder, "overwrite")
        return Table(path=path, rows=self.storage.parquet_rows(folder), columns=dict(rows.dtypes))

    def _write_files(self, encoded: DataFrame, folder: str) -> bool:
        """Spark's text writer commits the bytes, and ends each file as a line. Returns whether there is a file."""
        encoded.write.options(lineSep=files.ENDING, maxRecordsPerFile=1, compression="none").text(folder)
        sizes = {file.path: file.size for file in self.storage.files(folder)}

        def settle(path: str) -> None:
            if sizes[path]:
                self.storage.rename(path, f"{path.removesuffix('.txt')}.parquet")
            else:
                self.storage.delete(path)

        at_once(settle, sizes, self.spark)  # an object store copies each
        return any(sizes.values())

    def read(self, table: Table) -> DataFrame:
        schema = ", ".join(f"`{name}` {kind}" for name, kind in table.columns.items())
        return self.spark.read.schema(schema).parquet(literal(f"{self.output}/{table.path}"))

    def _new_path(self, name: str, attempt: int, ending: str = "") -> str:
        """Nothing is overwritten. A later attempt at a job adds its number, so a path never changes its meaning."""
        paths = (f"runs/{self.run}/{name}{f'.{number}' * (number > 1)}{ending}" for number in count(attempt))
        path = next(path for path in paths if not self.storage.exists(f"{self.output}/{path}"))
        self._own.add(path)
        return path
