"""Builds an input's `Source` from its files and its settings."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tastegraph.errors import UserError
from tastegraph.ingest import formats, headers, layouts
from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.readers import dispatch, kdd
from tastegraph.ingest.schema import INPUTS, MAIN_LOGS
from tastegraph.ingest.sources import Source
from tastegraph.settings import InputRules
from tastegraph.storage import File, shown

MAX_USER_FILE_BYTES = 1 << 16


class SourceBuilder:
    def __init__(self, storage: InputStorage, config: InputRules) -> None:
        self._storage = storage
        self._config = config
        self.skipped_files: list[File] = []
        """The files of personal exports that are not their log."""

    def build_source(
        self, name: str, root: str, files: Sequence[File], layout_options: Mapping[str, Any] | None = None
    ) -> Source:
        options = {**(layout_options or {}), **self._get_configured_options(name)}
        if name in MAIN_LOGS:
            options["directory_users"] = self._read_user_files(files, root)
            logs = layouts.select_export_logs(files) or [file for file in files if file.name != layouts.USER_FILE]
            self.skipped_files += sorted(set(files) - set(logs), key=lambda file: file.path)
            files = logs
        if not any(file.size for file in files):
            path = root or files[0].path
            raise UserError(f"{shown(path)} is empty." if files else f"{shown(path)} holds no files to read.")
        files = [file for file in files if file.size]
        if "format" not in options and name in ("ratings", "pairs") and kdd.has_block_header(self._storage, files[0]):
            options["format"] = "kdd"
        if "format" not in options:
            files_by_format = {formats.get_format(file, name): file for file in files}
            if len(files_by_format) > 1:
                listed_names = " and ".join(file.name for file in files_by_format.values())
                raise UserError(f"{shown(root)} mixes formats: {listed_names}.")
            options["format"] = next(iter(files_by_format))
        if options["format"] == "kdd":
            options["time_format"] = "seconds"
        return Source(name, tuple(files), root=root, configured_headers=self._get_configured_headers(name), **options)

    def assign_ratings(self, sources: dict[str, Source]) -> None:
        """Read a log with a rating column as ratings, and also as plays if it has counts or durations."""
        plays = sources.get("plays")
        if plays is None or "ratings" in sources or plays.layout:
            return
        configured_headers = {**plays.configured_headers, **self._get_configured_headers("ratings")}
        ratings = replace(
            plays,
            name="ratings",
            was_plays=True,
            configured_headers={
                column: header
                for column, header in configured_headers.items()
                if column in INPUTS["ratings"].configurable_columns
            },
            **self._get_configured_options("ratings"),
        )
        file_headers = dispatch.peek_headers(self._storage, plays)
        play_columns = headers.match_headers(file_headers, plays)
        rating_index = headers.match_headers(file_headers, ratings).get("rating")
        if rating_index is None or rating_index in play_columns.values():
            return
        del sources["plays"]
        sources["ratings"] = ratings
        if play_columns.keys() & {"plays", "ms_played", "seconds_played"}:
            sources["plays"] = replace(plays, shares_files=True)
            sources["ratings"] = replace(ratings, shares_files=True)

    def _get_configured_headers(self, name: str) -> dict[str, str]:
        config = self._config.file(name)
        return {column: header for column in INPUTS[name].configurable_columns if (header := getattr(config, column))}

    def _get_configured_options(self, name: str) -> dict[str, Any]:
        """Return the fields of a `Source` that settings give."""
        config = self._config.file(name)
        options = config.model_dump(
            include={"format", "encoding", "separator", "time_format", "time_zone", "user_from_path"}
        )
        options["ignored_headers"] = tuple(config.ignore)
        options["header"] = tuple(column.strip() for column in config.header.split(",")) if config.header else ()
        return {key: value for key, value in options.items() if value}

    def _read_user_files(self, files: Sequence[File], root: str) -> dict[str, str]:
        """Return, by directory, the user that each `user.json` in or above the log names."""
        paths = {file.path for file in files if file.name == layouts.USER_FILE}
        if files and formats.get_extension(files[0].name) in ("jsonl", "json", "listens"):
            directory = re.sub(r"/listens(/\d{4})?(/[^/]+\.\w+)?$|/[^/]+\.\w+$", "", root, count=1)
            paths |= set(filter(self._storage.exists, [f"{directory}/{layouts.USER_FILE}"]))
        users = {}
        for path in paths:
            try:
                account = json.loads(self._storage.read(path, MAX_USER_FILE_BYTES))
                user = next(account[key] for key in ("username", "user_name", "user", "user_id") if key in account)
            except ValueError, TypeError, StopIteration:
                raise UserError(
                    f"{shown(path)} is no JSON object with a username or user_id. Export it again."
                ) from None
            users[posixpath.dirname(path)] = str(user)
        return users
