"""INPUT as the readers see it: a zip file is a directory, and an OUTPUT inside INPUT is hidden."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import IO

from pyspark.sql import SparkSession

from tastegraph.errors import UserError
from tastegraph.failures import format_damage_message
from tastegraph.records import LATEST
from tastegraph.storage import MAX_READ_BYTES, File, Storage, shown

MAX_ZIP_BYTES = 256 << 20
MAX_ZIP_EXPANSION_RATIO = 100
UNCHECKED_ZIP_CONTENT_BYTES = 64 << 20
"""Up to this size, a zip's content may have any compression ratio. Real logs expand 3 to 30 times."""


@dataclass(frozen=True)
class _Archive:
    data: bytes
    members: list[File]


class InputStorage(Storage):
    """A zip member's path is the zip's, then `/` and its own, less any directory that holds all members."""

    def __init__(self, spark: SparkSession) -> None:
        super().__init__(spark)
        self.spark = spark
        self._get_archive = cache(self._open_archive)

    def exists(self, path: str) -> bool:
        archive_path = self._find_archive(path)
        return bool(self._list_members(archive_path, path)) if archive_path else super().exists(path)

    def is_folder(self, path: str) -> bool:
        if archive_path := self._find_archive(path):
            return any(member.path != path for member in self._list_members(archive_path, path))
        return super().is_folder(path)

    def list_directory(self, path: str) -> list[File]:
        archive_path = self._find_archive(path)
        if archive_path is None:
            return [
                replace(entry, is_directory=True) if entry.name.lower().endswith(".zip") else entry
                for entry in super().list_directory(path)
                if not self._is_output(entry)
            ]
        entries = {}
        for member in self._list_members(archive_path, path):
            name, separator, _ = member.path[len(path) + 1 :].partition("/")
            entries[name] = File(f"{path}/{name}", 0, member.modified, is_directory=True) if separator else member
        return list(entries.values())

    def read(self, path: str, limit: int = MAX_READ_BYTES, offset: int = 0) -> bytes:
        archive_path = self._find_archive(path)
        if archive_path is None:
            return super().read(path, limit, offset)
        with open_member(self._get_archive(archive_path).data, self._list_members(archive_path, path)[0]) as stream:
            stream.seek(offset)
            return stream.read(limit)

    def _is_output(self, entry: File) -> bool:
        """Return whether this is the `runs` or `latest.json` of an OUTPUT, or a directory that holds nothing else."""
        if entry.name in ("runs", LATEST):
            return self._has_runs(posixpath.dirname(entry.path))
        if not entry.is_directory or "=" in entry.name:
            return False
        return self._has_runs(entry.path) and set(self.names(entry.path)) <= {"runs", LATEST}

    def _has_runs(self, directory: str) -> bool:
        return any(self.exists(f"{directory}/runs/{run}/run.json") for run in self.names(f"{directory}/runs"))

    def _find_archive(self, path: str) -> str | None:
        """Return the zip file that `path` is, or lies in."""
        index = f"{path.lower()}/".find(".zip/")
        candidate = path[: index + len(".zip")]
        return candidate if index >= 0 and super().exists(candidate) and not super().is_folder(candidate) else None

    def _list_members(self, archive_path: str, path: str) -> list[File]:
        members = self._get_archive(archive_path).members
        return [member for member in members if f"{member.path}/".startswith(f"{path}/")]

    def _open_archive(self, path: str) -> _Archive:
        status = self.get_status(path)
        if status.size > MAX_ZIP_BYTES:
            raise UserError(f"{shown(path)} is over {MAX_ZIP_BYTES >> 20} MB, the limit for a zip. Unpack it.")
        data = super().read(path)
        try:
            entries = zipfile.ZipFile(io.BytesIO(data)).infolist()
        except zipfile.BadZipFile:
            raise UserError(format_damage_message(shown(path))) from None
        entries = [entry for entry in entries if not entry.is_dir() and not entry.filename.startswith("__MACOSX/")]
        content_bytes = sum(entry.file_size for entry in entries)
        if content_bytes > max(UNCHECKED_ZIP_CONTENT_BYTES, MAX_ZIP_EXPANSION_RATIO * status.size):
            raise UserError(
                f"{shown(path)} expands to {content_bytes >> 20:,} MB, over the limit of "
                f"{MAX_ZIP_EXPANSION_RATIO} times its size. Unpack it."
            )
        directories = [posixpath.dirname(entry.filename).lstrip("/") for entry in entries]
        top_directory = posixpath.commonpath(directories or [""])
        members = []
        for entry in entries:
            relative_path = entry.filename.lstrip("/").removeprefix(top_directory).lstrip("/")
            members.append(File(f"{path}/{relative_path}", entry.file_size, status.modified, path, entry.filename))
        return _Archive(data, sorted(members, key=lambda member: member.path))


@contextmanager
def open_member(archive_data: bytes, file: File) -> Iterator[IO[bytes]]:
    try:
        with zipfile.ZipFile(io.BytesIO(archive_data)).open(str(file.member)) as stream:
            yield stream
    except zipfile.BadZipFile, zlib.error, RuntimeError:
        raise UserError(f"{shown(file.path)} is damaged, or has a password. Unpack the zip.") from None
