"""Matches a file's headers to an input's columns."""

import re
from collections.abc import Iterable, Sequence

from tastegraph.errors import UserError
from tastegraph.ingest import partitions
from tastegraph.ingest.schema import (
    ARTIST_HEADERS,
    HEADER_SYNONYMS,
    INPUT_HEADER_SYNONYMS,
    INPUTS,
    ITEM_ID_HEADERS,
    MAIN_LOGS,
    NAME_COLUMNS,
    TRACK_HEADERS,
)
from tastegraph.ingest.sources import ColumnMapping, Source

MAX_LISTED_HEADERS = 12
NON_USER_WORDS = (
    r"album|artists?|track|song|release|recording|episode|audiobook|genres?|tags|mbids?|msid|isrc|label|mapping"
    r"|additional|time|timestamp|date|uts|utc|at|created|duration|ms|platform|country|ip|agent|reason|shuffle|skipped"
    r"|offline|incognito|source|url|loved|playlist name"
)
"""A header with one of these words describes a play, so it is not the user under an unknown name."""


def get_header_key(header: str) -> str:
    """Return the form in which headers are compared: without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", header.casefold()) or header.strip()


def is_ignored_header(header: str, source: Source) -> bool:
    return get_header_key(header) in map(get_header_key, source.ignored_headers)


def split_words(name: str) -> list[str]:
    """Return the words of a name in snake case, camel case or plain text, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def has_word(words: Sequence[str], pattern: str) -> bool:
    return re.search(rf"\b(?:{pattern})\b", " ".join(words)) is not None


def get_synonyms(column: str, input_name: str) -> tuple[str, ...]:
    """Return the keys of the headers that mean a column, in order of preference."""
    usual_keys = ITEM_ID_HEADERS if column == "item" else (get_header_key(column), *HEADER_SYNONYMS.get(column, ()))
    return *usual_keys, *INPUT_HEADER_SYNONYMS.get((input_name, column), ())


class _HeaderMatcher:
    """Gives each header to at most one column."""

    def __init__(self, headers: Sequence[str], source: Source) -> None:
        self._keys = [None if is_ignored_header(header, source) else get_header_key(header) for header in headers]
        self.indices: dict[str, int] = {}

    def find_header(self, keys: Iterable[str]) -> int | None:
        indices = (self._keys.index(key) for key in keys if key in self._keys)
        return next((index for index in indices if index not in self.indices.values()), None)

    def has_column(self, column: str, keys: Iterable[str]) -> bool:
        return column in self.indices or self.find_header(keys) is not None

    def assign_column(self, column: str, keys: Iterable[str]) -> bool:
        """Give `column` the first unassigned header among `keys`. Return whether the column has a header."""
        if column not in self.indices and (index := self.find_header(keys)) is not None:
            self.indices[column] = index
        return column in self.indices


def match_headers(headers: Sequence[str], source: Source) -> dict[str, int]:
    """Return the index in `headers` of each column that they have."""
    schema = INPUTS[source.name]
    matcher = _HeaderMatcher(headers, source)
    named_headers = {**source.layout_headers, **source.configured_headers}
    for column, header in named_headers.items():
        matcher.assign_column(column, [get_header_key(header)])
    if "item" in schema.columns and not named_headers.keys() & {"item", *schema.one_of}:
        _match_item_headers(matcher, source.name)
    for column in schema.columns:
        is_redundant = column in schema.one_of and matcher.indices.keys() & {*schema.one_of, *NAME_COLUMNS}
        if column != "item" and column not in source.configured_headers and not is_redundant:
            matcher.assign_column(column, get_synonyms(column, source.name))
    if "time" in matcher.indices and get_header_key(headers[matcher.indices["time"]]) == "time":
        matcher.assign_column("date", ["date"])  # `time` may then be only the time of day.
    order = (*schema.columns, "date", *NAME_COLUMNS)
    return dict(sorted(matcher.indices.items(), key=lambda entry: order.index(entry[0])))


def _match_item_headers(matcher: _HeaderMatcher, input_name: str) -> None:
    """Find the columns that identify an item: an id, else a track's MBID or names, else an artist's."""
    has_id = matcher.assign_column("item", get_synonyms("item", input_name))
    own_name_keys = ("name",) if input_name in ("items", "blocked") else ()
    keys = {**NAME_COLUMNS, "track_name": (*NAME_COLUMNS["track_name"], *TRACK_HEADERS, *own_name_keys)}
    has_artist_name = matcher.has_column("artist_name", keys["artist_name"])
    has_title = matcher.has_column("track_name", keys["track_name"])
    if input_name == "items" and not has_id and not has_artist_name:
        has_title = False  # In `artist_id,name`, the name is the artist's own.
    if not has_id:
        keys["artist_name"] += ("artistid",)
    has_artist = matcher.has_column("artist_name", keys["artist_name"])
    has_artist_mbid = matcher.has_column("artist_mbid", keys["artist_mbid"])
    has_track_mbid = matcher.has_column("track_mbid", keys["track_mbid"])

    columns: Iterable[str] = ()
    if has_id and input_name == "items":
        columns = ["track_mbid"]
    elif has_id:
        names_fill_items = input_name in MAIN_LOGS and (has_track_mbid or (has_artist and has_title))
        columns = keys if names_fill_items or input_name == "blocked" else ()
    elif input_name == "aliases":
        matcher.assign_column("item", (*TRACK_HEADERS, *ARTIST_HEADERS))
    elif has_track_mbid or (has_title and (has_artist or has_artist_mbid)):
        columns = keys
    elif matcher.assign_column("item", TRACK_HEADERS) or input_name == "tags":
        pass
    elif input_name == "blocked":
        columns = ["artist_name", "artist_mbid", "track_name"]
    elif has_artist_mbid and matcher.find_header(["artistid"]) is None:
        columns = ["artist_name", "artist_mbid"]
        keys["artist_name"] += own_name_keys
    else:
        matcher.assign_column("item", ARTIST_HEADERS)
    for column in columns:
        matcher.assign_column(column, keys[column])


def find_missing_columns(columns: Iterable[str], source: Source) -> list[str]:
    schema = INPUTS[source.name]
    available = set(columns)
    identifying_columns = {"artist_name", "artist_mbid", "track_mbid"}
    if source.name == "blocked":
        identifying_columns.add("track_name")
    if available & identifying_columns:
        available.add("item")
    alternatives = () if available & set(schema.one_of) else schema.one_of[:1]
    required = dict.fromkeys([*alternatives, *schema.required, *source.configured_headers])
    return [column for column in required if column not in available]


def map_columns(file_headers: Sequence[str], source: Source, file_label: str) -> ColumnMapping:
    """Match a file's headers and its partition keys to columns. A missing or repeated column is an error."""
    file_keys = [get_header_key(header) for header in file_headers]
    partition_keys = [key for key in partitions.list_keys(source) if get_header_key(key) not in file_keys]
    headers = [*file_headers, *partition_keys]
    indices = match_headers(headers, source)
    unread_headers = [
        header for index, header in enumerate(headers) if index not in indices.values() and header.strip()
    ]
    missing_columns = find_missing_columns(indices, source)
    user_from_path = missing_columns == ["user"] and _is_personal_export(source, indices, unread_headers)
    if source.name == "blocked":
        _refuse_user_column(unread_headers, source, file_label)
    if missing_columns and not user_from_path:
        raise UserError(_describe_missing_column(missing_columns[0], headers, unread_headers, source, file_label))
    file_indices = {column: index for column, index in indices.items() if index < len(file_headers)}
    for index in file_indices.values():
        if file_keys.count(file_keys[index]) > 1:
            raise UserError(f"{file_label} has two columns called {headers[index]}. Rename one.")
    path_columns = {column: headers[index] for column, index in indices.items() if column not in file_indices}
    return ColumnMapping(file_headers, file_indices, path_columns, user_from_path, unread_headers)


def _is_personal_export(source: Source, columns: Iterable[str], unread_headers: Sequence[str]) -> bool:
    """Return whether a log with no user column is one person's, or one for each directory or file."""
    if source.name not in MAIN_LOGS or "user" in source.configured_headers:
        return False
    if source.user_from_path or source.directory_users:
        return True
    if _list_user_candidates(unread_headers):
        return False
    has_names = bool(NAME_COLUMNS.keys() & columns)
    has_named_paths = all(partitions.find_person_name(file, source) for file in source.files)
    return has_names or (has_named_paths and (len(source.files) > 1 or "time" in columns))


def _list_user_candidates(unread_headers: Sequence[str]) -> list[str]:
    return [header for header in unread_headers if not has_word(split_words(header), NON_USER_WORDS)]


def _refuse_user_column(unread_headers: Sequence[str], source: Source, file_label: str) -> None:
    for header in unread_headers:
        is_user = get_header_key(header) in get_synonyms("user", "blocked") or "user" in split_words(header)
        if is_user and not is_ignored_header(header, source):
            raise UserError(
                f"{file_label} has the user column {header!r}, but `blocked` blocks an item for everyone. To keep "
                "items out of some users' lists, make the file the input `excluded`, as in excluded.csv. To block "
                f"them for everyone, give --set 'input.blocked.ignore=[\"{header}\"]'."
            )


def _describe_missing_column(
    column: str, headers: Sequence[str], unread_headers: Sequence[str], source: Source, file_label: str
) -> str:
    """Name no header as the answer, since the setting would make a wrong guess a silent misread."""
    listed_headers = ", ".join(header[:30] for header in headers[:MAX_LISTED_HEADERS])
    message = f"{file_label} has no {source.configured_headers.get(column, column)} column (found: {listed_headers})."
    keys = {get_header_key(header) for header in headers}
    if source.name == "friends" and keys & {*get_synonyms("followee", "following"), "follower", "followerid"}:
        return f"{message} It looks like one-way follows, so make it the input `following`, as in following.csv."
    is_headerless = len(unread_headers) == len(headers) and source.format in ("csv", "tsv")
    if len(headers) == 1 and is_headerless and len(INPUTS[source.name].required) > 1:
        return f"{message} If it has another separator, name that with --set input.{source.name}.separator=CHARACTER."
    if unread_headers:
        message += f" If another header holds it, name that with --set input.{source.name}.{column}=HEADER."
    else:
        message += " Add that column."
    if is_headerless:
        example = ",".join(INPUTS[source.name].one_of[:1] + INPUTS[source.name].required)
        message += f" If there is no header, list the columns, as in --set input.{source.name}.header={example}."
    elif column == "user" and source.name in MAIN_LOGS:
        message += f" If each file or directory is one person's, give --set input.{source.name}.user_from_path=true."
    return message


def merge_mappings(mappings: Sequence[ColumnMapping]) -> ColumnMapping:
    """Return one mapping that describes parts whose headers differ. Its indices fit no single part."""
    headers_by_column = {
        column: mapping.headers[index] for mapping in reversed(mappings) for column, index in mapping.indices.items()
    }
    if len({mapping.user_from_path for mapping in mappings}) > 1:
        raise UserError(
            "Some files of the log have a user column and others have none. Give all parts the same columns."
        )
    return ColumnMapping(
        list(headers_by_column.values()),
        {column: index for index, column in enumerate(headers_by_column)},
        mappings[0].partition_keys,
        mappings[0].user_from_path,
        list(dict.fromkeys(header for mapping in mappings for header in mapping.unread_headers)),
    )
