"""Assigns every file under INPUT to an input, or lists it as unread."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from pyspark.sql import SparkSession

from tastegraph.errors import UserError
from tastegraph.ingest import formats, headers, layouts, partitions, unread_files
from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.fingerprint import compute_fingerprint
from tastegraph.ingest.readers import dispatch, kdd
from tastegraph.ingest.schema import DENY_LISTS, INPUTS, MAIN_LOGS
from tastegraph.ingest.source_builder import SourceBuilder
from tastegraph.ingest.sources import Inventory, Source
from tastegraph.settings import Settings
from tastegraph.storage import File, shown


def discover_inputs(spark: SparkSession, input: str, settings: Settings, until: datetime | None = None) -> Inventory:
    """Return each input's files that the history needs, and what is not read."""
    storage = InputStorage(spark)
    if not storage.exists(input):
        raise UserError(f"INPUT {input} does not exist.")
    root = storage.absolute(input)
    scanner = _InputScanner(storage, root, settings)
    sources = scanner.find_sources()
    for source in sources.values():
        if any(file.archive for file in source.files) and source.format in ("parquet", "kdd"):
            raise UserError(f"{source.label} is not read from a zip, as only CSV, TSV and JSON are. Unpack it.")
    files = scanner.list_unread_files(sources)
    inspector = unread_files.UnreadFileInspector(storage, root, settings.input, sources)
    faults = [*scanner.faults, *inspector.find_faults(files)]
    # A nested file's directories are left out, since they may be named after users.
    names = {file.name if posixpath.dirname(file.path) == root else f"*/{file.name}" for file in files}
    sources = {name: partitions.prune_partitions(source, until, settings.plays) for name, source in sources.items()}
    return Inventory(sources, sorted(names), faults, compute_fingerprint(storage, sources))


class _InputScanner:
    def __init__(self, storage: InputStorage, root: str, settings: Settings) -> None:
        self._storage = storage
        self._root = root
        self._config = settings.input
        self._is_directory = storage.is_folder(root)
        self._directory = root if self._is_directory else posixpath.dirname(root)
        self._unread: dict[str, File] = {}
        self._builder = SourceBuilder(storage, settings.input)
        self.faults: list[str] = []
        self._entries = self._list_entries(root) if self._is_directory else []

    def find_sources(self) -> dict[str, Source]:
        """A setting wins over a file with an input's name, which wins over a known layout."""
        layout, layout_files = layouts.match_directory_layout(self._root, self._entries)
        layout_paths = {file.path for files in layout_files.values() for file in files}
        paths = {name: self._locate_path(name, path) for name in INPUTS if (path := self._config.file(name).path)}
        entries = [entry for entry in self._entries if entry.path not in {*layout_paths, *paths.values()}]
        for name in INPUTS.keys() - paths.keys() - {"test"}:
            if entry := self._find_named_entry(name, entries):
                paths[name] = entry.path
        sources = {name: self._builder.build_source(name, path, self._list_files(path)) for name, path in paths.items()}
        for key, files in layout_files.items():
            name = "tags" if key == "tag_names" else key
            if layout and name not in paths and name in layout_files:
                options = {**layout.inputs[key].options, "layout": layout.name}
                source = self._builder.build_source(name, "", files, options)
                sources[key] = source if key == name else replace(source, configured_headers={})
        is_root_assigned = self._root in paths.values()
        if not is_root_assigned and (not self._is_directory or not sources.keys() & MAIN_LOGS):
            log = self._find_unnamed_log(sources)
            sources.setdefault(log.name, log)
        self._builder.assign_ratings(sources)
        return {name: sources[name] for name in (*INPUTS, "tag_names") if name in sources}

    def list_unread_files(self, sources: Mapping[str, Source]) -> list[File]:
        """Return what no source reads. A top-level directory with nothing to read stands for its files."""
        read_paths = {file.path for source in sources.values() for file in source.files}
        read_paths |= {
            f"{directory}/{layouts.USER_FILE}" for source in sources.values() for directory in source.directory_users
        }
        read_names = {path.removeprefix(f"{self._root}/").partition("/")[0] for path in read_paths}
        unused_entries = [entry for entry in self._entries if entry.name not in read_names]
        files = {file.path: file for file in (*self._unread.values(), *self._builder.skipped_files, *unused_entries)}
        return [file for path, file in files.items() if path not in read_paths]

    def _list_entries(self, directory: str) -> list[File]:
        """Return a directory's entries, less markers. Those that `input.ignore` matches are recorded as unread."""
        entries = self._storage.list_directory(directory)
        formats.refuse_table_format(self._storage, directory, entries)
        entries = [entry for entry in entries if not unread_files.is_marker(entry)]
        self._unread |= {entry.path: entry for entry in entries if unread_files.is_ignored(entry, self._config.ignore)}
        return [entry for entry in entries if not unread_files.is_ignored(entry, self._config.ignore)]

    def _list_files(self, path: str) -> list[File]:
        """Return the file at `path`, or the data files below it."""
        is_directory = self._storage.is_folder(path)
        if ".zip" not in path.lower():
            formats.refuse_enclosing_table_format(self._storage, path, is_directory)
        if is_directory:
            return self._collect_files(self._list_entries(path))
        (file,) = self._storage.list_directory(path)
        if file.name.startswith((".", "_")):
            raise UserError(f"Spark cannot read {shown(path)}, as its name starts with {file.name[0]}. Rename it.")
        return [file]

    def _collect_files(self, entries: Sequence[File]) -> list[File]:
        files = []
        for entry in entries:
            if entry.name.startswith((".", "_")) and "=" not in entry.name:
                self._skip_hidden_entry(entry)
            elif entry.is_directory:
                files += self._collect_files(self._list_entries(entry.path))
            elif unread_files.is_document(entry):
                self._unread[entry.path] = entry
            else:
                files.append(entry)
        return files

    def _skip_hidden_entry(self, entry: File) -> None:
        self._unread[entry.path] = entry
        has_data_name = formats.get_extension(entry.name) in formats.FORMATS_BY_EXTENSION or "part" in entry.name
        may_hold_data = entry.name.startswith("_") if entry.is_directory else has_data_name and entry.size
        if may_hold_data and not unread_files.is_document(entry):
            self.faults.append(
                f"Spark cannot read {shown(entry.path)}, as its name starts with {entry.name[0]}. Rename it, or "
                f"leave it out with --set 'input.ignore=[\"{entry.name}\"]'."
            )

    def _locate_path(self, name: str, configured_path: str) -> str:
        candidates = [] if re.match(r"/|\w+:/", configured_path) else [f"{self._directory}/{configured_path}"]
        for path in [*candidates, configured_path]:
            if self._storage.exists(path):
                return self._storage.absolute(path)
        raise UserError(f"input.{name}.path is {configured_path}, which does not exist.")

    def _find_named_entry(self, name: str, entries: Sequence[File]) -> File | None:
        matches = [entry for entry in entries if formats.get_stem(entry.name) == name]
        if not matches and (pattern := layouts.PUBLIC_FILE_STEMS.get(name)):
            matches = [entry for entry in entries if re.fullmatch(pattern, formats.get_stem(entry.name))]
        if len(matches) > 1:
            advice = "Merge them." if name in DENY_LISTS else f"Choose with --set input.{name}.path=FILE."
            raise UserError(f"{shown(self._root)} has both {matches[0].name} and {matches[1].name}. {advice}")
        for entry in () if matches else entries:
            description = formats.UNSUPPORTED_EXTENSIONS.get(formats.get_extension(entry.name))
            if description and entry.name.lower().startswith(f"{name}."):
                raise formats.make_unsupported_format_error(entry, description)
        return matches[0] if matches else None

    def _find_unnamed_log(self, sources: Mapping[str, Source]) -> Source:
        """Return INPUT itself as the log: one file, the parts of one table, or personal exports."""
        name = "ratings" if formats.get_stem(posixpath.basename(self._root)) == "ratings" else "plays"
        if not self._is_directory:
            (file,) = self._list_files(self._root)
            return self._builder.build_source(
                "ratings" if kdd.has_block_header(self._storage, file) else name, self._root, [file]
            )
        if ".zip" not in self._root.lower():
            formats.refuse_enclosing_table_format(self._storage, self._root, is_directory=True)
        source_roots = {source.root for source in sources.values()}
        entries = [
            entry
            for entry in self._entries
            if entry.path not in source_roots and unread_files.guess_input_name(entry) not in DENY_LISTS
        ]
        files = self._collect_files(entries)
        top_names = {file.path.removeprefix(f"{self._root}/").partition("/")[0] for file in files}
        shapes = {re.sub(r"=.*|\d[\da-f-]*|^part.*", "", top_name) for top_name in top_names}
        if layouts.select_export_logs(files) or (len(shapes) == 1 and not sources):
            return self._builder.build_source(name, self._root, files)
        with suppress(UserError):
            source = self._builder.build_source(name, self._root, files)
            columns = headers.match_headers(dispatch.peek_headers(self._storage, source), source)
            missing_columns = headers.find_missing_columns(columns, source)
            if missing_columns == ["user"] or (not missing_columns and len(shapes) == 1):
                return source
        listed_names = ", ".join(entry.name for entry in self._entries[:8]) or "nothing"
        raise UserError(
            f"{shown(self._root)} has no plays or ratings (found: {listed_names}). "
            "Name the log with --set input.plays.path=FILE."
        )
