"""Decides whether a file that is not read could change the result, so that the run must stop."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatch

from py4j.protocol import Py4JJavaError

from tastegraph.ingest import formats, headers
from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.readers import dispatch
from tastegraph.ingest.schema import DENY_LISTS, ITEM_ID_HEADERS, TRACK_HEADERS
from tastegraph.ingest.sources import Source
from tastegraph.settings import InputRules
from tastegraph.storage import File, is_file_system_root, shown

MAX_INSPECTED_FILES = 50
MARKER_NAME = (
    r"(?i)_success|_temporary|_(?:common_)?metadata|_(?:committed|started)[-_].*|__macosx|__pycache__|.*\.crc"
    r"|\._.*|\.ds_store|~\$.*|\.~lock\..*|thumbs\.db|desktop\.ini|.*_\$folder\$|\.spark-staging.*|\.git"
)
"""What committers, editors and file managers leave beside data."""
DOCUMENT_NAME = (
    r"(?i)_?(?:readme|copying|licen[cs]e|notice|changelog|timestamp|schema_sequence|manifest|(?:md5|sha\d+)sums?)"
    r"(?:\.(?:txt|json))?|.*\.(?:md|rst|pdf|html?|png|jpe?g|toml|ya?ml|py|ipynb|sql|sh|md5|sha\d+|asc)"
)
CODE_EXTENSIONS = (".md", ".py", ".ipynb", ".sh", ".sql")
INPUT_NAME_WORDS = {
    "erased": r"erase\w*|erasures?|gdpr|rtbf|forgotten|deleted\w*|deletions?",
    "blocked": r"block(?:ed\w*|s|list)|blacklist|denylist|banned|takedowns?",
    "excluded": r"excluded\w*|exclusions?",
    "aliases": r"alias(?:es)?",
    "ratings": r"ratings?",
    "plays": r"plays|listens|scrobbles|streams",
    "tags": r"tags",
    "friends": r"friends|friendships",
    "following": r"following|follows|followers",
    "pairs": r"pairs",
    "ads": r"ads",
    "items": r"items|tracks|songs|catalog(?:ue)?",
    "users": r"users",
}
"""The words by which a file's name suggests an input. The first match holds: `erased_users` is `erased`."""


def is_marker(file: File) -> bool:
    return re.fullmatch(MARKER_NAME, file.name) is not None


def is_document(file: File) -> bool:
    return not file.is_directory and re.fullmatch(DOCUMENT_NAME, file.name) is not None


def guess_input_name(file: File) -> str | None:
    """Return the input that the name of a file or directory suggests."""
    words = headers.split_words(file.name)
    if "test" in words or file.name.lower().endswith(CODE_EXTENSIONS):
        return None
    name = next((name for name, pattern in INPUT_NAME_WORDS.items() if headers.has_word(words, pattern)), None)
    extensions = ("", *formats.FORMATS_BY_EXTENSION, *formats.UNSUPPORTED_EXTENSIONS)
    may_hold_data = file.is_directory or (formats.get_extension(file.name) in extensions and not is_document(file))
    return name if may_hold_data or name in DENY_LISTS else None


def is_ignored(file: File, patterns: Sequence[str]) -> bool:
    """Return whether a pattern of `input.ignore` matches the file's name, or the end of its path."""
    return any(
        file.name == pattern or fnmatch(file.name, pattern) or ("/" in pattern and fnmatch(file.path, f"*/{pattern}"))
        for pattern in patterns
    )


class UnreadFileInspector:
    def __init__(self, storage: InputStorage, root: str, config: InputRules, sources: Mapping[str, Source]) -> None:
        self._storage = storage
        self._root = root
        self._config = config
        self._sources = sources
        self._log = sources.get("plays") or sources["ratings"]

    def find_faults(self, unread_files: Iterable[File]) -> list[str]:
        """Return a message for each file that looks like an input. Below the top level, only deny lists count."""
        faults = []
        remaining_inspections = MAX_INSPECTED_FILES
        for file in [*unread_files, *self._list_adjacent_deny_lists()]:
            if is_ignored(file, self._config.ignore):
                continue
            name = guess_input_name(file)
            is_top_level = posixpath.dirname(file.path) == self._root
            if name is None and is_top_level and not file.name.startswith(".") and remaining_inspections:
                remaining_inspections -= 1
                name = self._guess_from_content(file)
            if name in DENY_LISTS or (name and is_top_level and not self._config.file(name).path):
                faults.append(self._describe_unread_input(file, name))
        return faults

    def _list_adjacent_deny_lists(self) -> list[File]:
        """Where INPUT is the log itself, return the files beside it that look like `erased` or `blocked`."""
        is_log = self._log.root == self._root or self._root.lower().endswith(".zip")
        if not is_log or is_file_system_root(self._root):
            return []
        parent = posixpath.dirname(self._root)
        try:
            names = self._storage.names(f"{parent}/")
        except Py4JJavaError as error:
            if re.search("AccessDenied|AccessControl|Permission denied", str(error)):
                return []
            raise
        source_roots = {source.root for source in self._sources.values()}
        candidates = (File(f"{parent}/{name}", 0, 0) for name in names)
        return [
            file
            for file in candidates
            if guess_input_name(file) in DENY_LISTS
            and not is_marker(file)
            and (formats.get_extension(file.name) or file.name.lower() in DENY_LISTS)
            and file.path not in source_roots
        ]

    def _guess_from_content(self, entry: File) -> str | None:
        """Return the input that a file's header suggests, or that the files directly inside a directory suggest."""
        if "test" in headers.split_words(entry.name) or entry.name.lower().endswith(".zip"):
            return None
        entries = self._storage.list_directory(entry.path) if entry.is_directory else [entry]
        files = [file for file in entries if not (file.is_directory or is_marker(file) or is_document(file))]
        deny_lists = [name for name in map(guess_input_name, files) if name in DENY_LISTS]
        if deny_lists:
            return deny_lists[0]
        return self._log.name if files and self._has_log_header(files[0]) else None

    def _has_log_header(self, file: File) -> bool:
        """Return whether a file has a user and an item id, or the same header as the log."""
        file_format = formats.FORMATS_BY_EXTENSION.get(formats.get_extension(file.name))
        if not file_format:
            return False
        source = replace(self._log, files=(file,), root=file.path, format=file_format, header=())
        file_headers = dispatch.peek_headers(self._storage, source)
        keys = {headers.get_header_key(header) for header in file_headers}
        if keys & set(headers.get_synonyms("user", "plays")) and keys & {*ITEM_ID_HEADERS, *TRACK_HEADERS}:
            return True
        return bool(file_headers) and file_headers == dispatch.peek_headers(self._storage, self._log)

    def _describe_unread_input(self, file: File, name: str) -> str:
        if name in self._sources:
            advice = f"Put all files of `{name}` in one directory called {name}"
        else:
            advice = f"Read it with --set 'input.{name}.path={shown(file.path)}'"
        return (
            f"{shown(file.path)} looks like the input `{name}` and is not read. {advice}, "
            f"or leave it out with --set 'input.ignore=[\"{file.name}\"]'."
        )
