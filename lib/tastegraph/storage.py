"""Small files and listings on any file system that Spark's Hadoop client reaches."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from tastegraph.errors import ExecutionError

ATOMIC_WRITE_SCHEMES = ("s3", "s3a", "s3n", "gs", "oss", "cos", "cosn", "obs")
"""Object stores on which a file appears whole when it is closed. Other file systems truncate a file to rewrite it."""
MAX_READ_BYTES = 2**31 - 16


@dataclass(frozen=True)
class File:
    path: str
    size: int
    modified: int
    archive: str | None = None
    member: str | None = None
    """Of a file inside a zip: the zip's path, and the file's name in it."""
    is_directory: bool = False

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def shown(path: str) -> str:
    """A path as its owner would write it."""
    return re.sub(r"^file:(//)?", "", path)


def is_file_system_root(path: str) -> bool:
    """Return whether an absolute path is a bucket, or the top of another file system, and so has no parent."""
    return re.fullmatch(r"[\w+.-]+:(?://[^/]*)?/?", path) is not None


class Storage:
    def __init__(self, spark: SparkSession) -> None:
        self._jvm = cast(Any, spark.sparkContext._jvm)
        self._hadoop = self._jvm.org.apache.hadoop
        self._path_class = self._hadoop.fs.Path
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()
        self._file_systems: dict[str, Any] = {}

    def _locate(self, path: str) -> tuple[Any, Any]:
        located = self._path_class(path)
        authority = re.match(r"(?:\w[\w+.-]*:(?://[^/]*)?)?", path)
        key = authority[0] if authority else ""
        if key not in self._file_systems:
            system = located.getFileSystem(self._conf)
            # The raw local file system keeps no checksum files, which go stale when a file is replaced.
            self._file_systems[key] = system.getRawFileSystem() if system.getUri().getScheme() == "file" else system
        return self._file_systems[key], located

    def absolute(self, path: str) -> str:
        system, located = self._locate(path)
        return system.makeQualified(located).toString().rstrip("/")

    def exists(self, path: str) -> bool:
        system, located = self._locate(path)
        return system.exists(located)

    def is_folder(self, path: str) -> bool:
        system, located = self._locate(path)
        return system.isDirectory(located)

    def names(self, folder: str) -> list[str]:
        """What a folder holds. A missing folder holds nothing."""
        system, located = self._locate(folder)
        entries = system.listStatus(located) if system.exists(located) else ()
        return sorted(entry.getPath().getName() for entry in entries)

    def get_status(self, path: str) -> File:
        system, located = self._locate(path)
        return _convert_status(system.getFileStatus(located))

    def list_directory(self, path: str) -> list[File]:
        """Return the files and directories in `path`, hidden ones included. A file lists itself."""
        system, located = self._locate(path)
        return sorted(map(_convert_status, system.listStatus(located)), key=lambda file: file.path)

    def files(self, path: str) -> list[File]:
        """The file at `path`, or the files below it, less those that Hadoop hides: names that start with . or _."""
        files = []
        for entry in self.list_directory(path):
            if not entry.name.startswith((".", "_")):
                files += self.files(entry.path) if entry.is_directory else [entry]
        return files

    def get_uri(self, path: str) -> str:
        """Return `path` in the percent-encoded form that Spark's column `_metadata.file_path` has."""
        return self._path_class(path).toUri().toString()

    def create_new(self, path: str) -> bool:
        """Make an empty file, unless there is one. One of several callers succeeds, except on some object stores."""
        system, located = self._locate(path)
        if system.getUri().getScheme() == "file":
            return system.pathToFile(located).createNewFile()
        try:
            return system.createNewFile(located)
        except Py4JJavaError as error:
            if re.search("AlreadyExists|AlreadyBeingCreated|RemoteFileChanged", str(error)):
                return False
            raise

    def delete(self, path: str) -> None:
        located = self._path_class(path)
        if not located.getFileSystem(self._conf).delete(located, True) and self.exists(path):
            raise ExecutionError(f"Cannot delete {shown(path)}. Check its permissions.")

    def rename(self, path: str, new: str) -> None:
        """A file that Spark wrote, with its checksums."""
        located = self._path_class(path)
        if not located.getFileSystem(self._conf).rename(located, self._path_class(new)):
            raise OSError(f"cannot rename {shown(path)}")

    @contextmanager
    def open_stream(self, path: str, decompress: bool = False) -> Iterator[Any]:
        """Yield a Java input stream. With `decompress`, it decodes the compression that the file's extension names."""
        system, located = self._locate(path)
        codec = decompress and self._hadoop.io.compress.CompressionCodecFactory(self._conf).getCodec(located)
        stream = system.open(located)
        try:
            stream = codec.createInputStream(stream) if codec else stream
            yield stream
        finally:
            stream.close()

    def read(self, path: str, limit: int = MAX_READ_BYTES, offset: int = 0) -> bytes:
        """Return at most `limit` of a file's bytes, from `offset` on."""
        with self.open_stream(path) as stream:
            if offset:
                stream.seek(offset)
            return bytes(stream.readNBytes(limit))

    def hash_content(self, path: str) -> str:
        with self.open_stream(path) as stream:
            return self._jvm.org.apache.commons.codec.digest.DigestUtils.sha256Hex(stream)

    def replace(self, path: str, text: str) -> None:
        """Write a small file so that a reader never sees a part of it."""
        system, located = self._locate(path)
        scheme = located.toUri().getScheme() or system.getUri().getScheme()
        if scheme in ATOMIC_WRITE_SCHEMES:
            return _write(system, located, text)
        draft = self._path_class(located.getParent(), f".{located.getName()}.{uuid.uuid4().hex}")
        try:
            _write(system, draft, text)
            if scheme != "file":
                self._rename_over(system, draft, located)
            elif not system.pathToFile(draft).renameTo(system.pathToFile(located)):
                raise OSError(f"cannot replace {shown(path)}")
        finally:
            system.delete(draft, False)

    def _rename_over(self, system: Any, source: Any, target: Any) -> None:
        """HDFS overwrites atomically. Where a file system cannot, Hadoop deletes `target` just before the rename."""
        rename = self._hadoop.fs.Options.Rename
        options = self._jvm.java.lang.reflect.Array.newInstance(rename._java_lang_class, 1)
        options[0] = rename.OVERWRITE
        self._hadoop.fs.FileUtil.rename(system, source, target, options)

    def parquet_rows(self, folder: str) -> int:
        """The rows in a table, from its files' footers."""
        parquet, rows = self._jvm.org.apache.parquet.hadoop, 0
        for file in self.files(folder):
            source = parquet.util.HadoopInputFile.fromPath(self._path_class(file.path), self._conf)
            reader = parquet.ParquetFileReader.open(source)
            rows += reader.getRecordCount()
            reader.close()
        return rows


def _convert_status(status: Any) -> File:
    return File(
        status.getPath().toString(), status.getLen(), status.getModificationTime(), is_directory=status.isDirectory()
    )


def _write(system: Any, path: Any, text: str) -> None:
    stream = system.create(path, True)
    try:
        stream.write(bytearray(text.encode()))
    finally:
        stream.close()
