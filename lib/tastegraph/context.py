"""What a job sees of its run: settings, earlier jobs' tables, and a place for its own."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from tastegraph.blocks.graph import Graph
from tastegraph.blocks.matrix import Matrix
from tastegraph.concurrency import at_once
from tastegraph.ingest.sources import Inventory
from tastegraph.kernels.grades import Scale
from tastegraph.output import FOR_CELLS, FOR_LOOK_UP, RunFolder
from tastegraph.records import Record
from tastegraph.settings import Settings, load


@dataclass
class Context:
    folder: RunFolder
    settings: Settings
    inventory: Inventory
    until: datetime | None
    records: dict[str, Record] = field(default_factory=dict)
    """The run's records so far. The last is the running job's."""
    _matrices: dict[str, Matrix] = field(default_factory=dict)

    def seeing(self, records: dict[str, Record]) -> Context:
        """The context of one job, which shares only the opened matrices with others."""
        return replace(self, records=records)

    @property
    def spark(self) -> SparkSession:
        return self.folder.spark

    @cached_property
    def matrix(self) -> Matrix:
        """The whole log's plays."""
        return self._opened("ingest", "matrix")

    @cached_property
    def graph(self) -> Graph:
        """The love and hate edges, with the pairs to predict for."""
        return Graph(self._opened("squares", "graph"), self.scale)

    @property
    def scale(self) -> Scale | None:
        """Of the ratings, if there are any."""
        scale = self.records["ingest"].summary.get("scale")
        return scale and Scale(**scale)

    def settings_of(self, job: str) -> Settings:
        """The settings that an earlier job ran with. Another launcher may have been given others than this one."""
        return load(None, self.records[job].settings)

    def settings_with(self, job: str) -> Settings:
        """This job's settings, with an earlier job's wherever that depends on them."""
        return self.settings.changed(self.records[job].settings)

    def release(self) -> None:
        """Free what the job kept on the executors."""
        if "matrix" in vars(self):
            self.matrix.release()
        if "graph" in vars(self):
            self.graph.matrix.release()

    def optional(self, name: str) -> DataFrame | None:
        for record in self.records.values():
            if table := record.tables.get(name) or record.internal.get(name):
                return self.folder.read(table)
        return None

    def table(self, name: str) -> DataFrame:
        rows = self.optional(name)
        assert rows is not None, f"no job has written {name}"
        return rows

    def save(self, **tables: DataFrame) -> None:
        """Write tables for publishing. They are written at the same time, so that small ones share their waits."""
        attempt = self._running.attempt
        written = at_once(lambda name: self.folder.write(name, tables[name], FOR_LOOK_UP, attempt), tables, self.spark)
        self._running.tables.update(written)

    def save_cells(self, name: str, cells: DataFrame) -> DataFrame:
        """Write blocks for later jobs, and read them back."""
        self.save_internal(name, cells, FOR_CELLS)
        return self.table(name)

    def save_internal(self, name: str, rows: DataFrame, options: dict[str, str] | None = None) -> None:
        """Write a table that is not published, with these options for Spark's writer."""
        self._running.internal[name] = self.folder.write(f"internal/{name}", rows, options or {}, self._running.attempt)

    def save_file(self, name: str, text: str) -> None:
        self._running.files[name] = self.folder.write_text(name, text, self._running.attempt)

    def summarise(self, **facts: Any) -> None:
        self._running.summary.update(facts)

    def note(self, text: str) -> None:
        """Tell the user something at the end of the run."""
        self._running.notes.append(text)

    def _opened(self, job: str, name: str) -> Matrix:
        path = self.records[job].internal[name].path
        if path not in self._matrices:
            self._matrices[path] = Matrix(self.table(name), self.settings.memory)
        return self._matrices[path].twin()

    @property
    def _running(self) -> Record:
        return next(reversed(self.records.values()))
