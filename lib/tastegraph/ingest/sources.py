"""An input's files, and what a reader returns for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from tastegraph.errors import UserError
from tastegraph.storage import File, shown


@dataclass(frozen=True)
class Source:
    """The files of one input, and how to read them."""

    name: str
    files: tuple[File, ...]
    format: str
    root: str = ""
    """The file or directory that was named. Partition directories count only below it."""
    encoding: str = "utf-8"
    separator: str | None = None
    header: tuple[str, ...] = ()
    """The column names of a file that has no header line."""
    configured_headers: Mapping[str, str] = field(default_factory=dict)
    """The header of each column that a setting names."""
    layout_headers: Mapping[str, str] = field(default_factory=dict)
    """The header of each column that a known layout names."""
    ignored_headers: tuple[str, ...] = ()
    time_format: str | None = None
    time_zone: str | None = None
    layout: str | None = None
    user_from_path: bool = False
    directory_users: Mapping[str, str] = field(default_factory=dict)
    """By directory, the user that its `user.json` names."""
    was_plays: bool = False
    """Whether these ratings were given as `plays`."""
    shares_files: bool = False
    """Whether `plays` and `ratings` are both read from these files, so that a row need not have a rating."""

    @property
    def label(self) -> str:
        """The file, or the first of several."""
        other_count = len(self.files) - 1
        return shown(self.files[0].path) + (f" (and {other_count} more)" if other_count else "")

    def get_relative_path(self, file: File) -> str:
        """Return the path below `root`, which is empty if `root` is the file itself."""
        return file.path.removeprefix(self.root).lstrip("/") if self.root else ""


@dataclass(frozen=True)
class Inventory:
    """Every file in INPUT: each belongs to a source, or is listed as unread."""

    sources: Mapping[str, Source] = field(default_factory=dict)
    unread_files: Sequence[str] = ()
    faults: Sequence[str] = ()
    """Why a run must stop: each names an unread file that could change the result."""
    fingerprint: str = ""

    def raise_faults(self) -> None:
        if self.faults:
            raise UserError(" ".join(self.faults))


@dataclass(frozen=True)
class ColumnMapping:
    """Where each column of an input comes from."""

    headers: Sequence[str] = ()
    indices: Mapping[str, int] = field(default_factory=dict)
    """For the columns in the file, the index into `headers`."""
    partition_keys: Mapping[str, str] = field(default_factory=dict)
    """For the columns in directory names, the key before the `=`."""
    user_from_path: bool = False
    unread_headers: Sequence[str] = ()

    @property
    def headers_by_column(self) -> dict[str, str]:
        return {**{column: self.headers[index] for column, index in self.indices.items()}, **self.partition_keys}


@dataclass(frozen=True)
class RawInput:
    """Unparsed fields under the input's column names, with each row's `file`, `text` and `parse_error`."""

    rows: DataFrame
    mapping: ColumnMapping = field(default_factory=ColumnMapping)
    layout: str | None = None
    time_headers: Sequence[str] = ()
    """The headers whose type or first values are dates."""
