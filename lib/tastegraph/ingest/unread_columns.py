"""Decides whether a column that is not read could change the result, so that the run must stop."""

from collections.abc import Sequence

from tastegraph.ingest.headers import get_header_key, has_word, is_ignored_header, split_words
from tastegraph.ingest.schema import ARTIST_HEADERS, MAIN_LOGS
from tastegraph.ingest.sources import RawInput, Source

_COUNT_WORDS = r"\w*(?:plays|streams|listens|scrobbles)|(?!ac|dis)\w*counts?|cnt|n|times|spins|freq\w*|qty|quantity"
_TIME_WORDS = r"\w*time(?:stamp)?|(?!up|candi)\w*date|ts|day|week|month|year|at|when|epoch|utc"
_UNRELATED_WORDS = r"ids?|skips?|likes?|followers?|zone|release\w*|birth\w*|signup|registered|signature|duration"
SIGNIFICANT_COLUMNS = {
    ("plays", "plays"): ("a count", _COUNT_WORDS),
    ("plays", "time"): ("a time", _TIME_WORDS),
    ("ratings", "time"): ("a time", _TIME_WORDS),
    ("users", "age"): ("an age", r"age|\w*birth\w*|born|dob|yob|minor|child"),
    ("users", "private"): ("a privacy setting", r"private|privacy|public|visibility"),
    ("items", "release_date"): ("a release date", r"release date|released|embargo\w*|available (?:from|at)"),
}
"""For an input's optional column: what it is, and the words by which a header suggests it."""


def find_column_faults(source: Source, raw: RawInput) -> list[str]:
    """Return a message for each unread column that looks like one which the input lacks."""
    headers = [header for header in raw.mapping.unread_headers if not is_ignored_header(header, source)]
    faults = []

    def add_fault(candidates: Sequence[str], description: str, advice: str) -> None:
        for header in candidates[:1]:
            faults.append(
                f"{source.label} has a column {header!r} that looks like {description} and is not read. "
                f"{advice.format(header=header)}, "
                f"or leave it out with --set 'input.{source.name}.ignore=[\"{header}\"]'."
            )

    for (input_name, column), (description, pattern) in SIGNIFICANT_COLUMNS.items():
        if input_name != source.name or column in raw.rows.columns:
            continue
        candidates = [header for header in headers if _suggests_column(header, pattern, source.name in MAIN_LOGS)]
        if column == "time":
            candidates += [header for header in headers if header in raw.time_headers]
        advice = f"Name it with --set 'input.{source.name}.{column}={{header}}'"
        add_fault(candidates, description, advice if source.name != "users" else f"Add a column `{column}`")
    if source.name == "plays" and "plays" not in raw.rows.columns and not source.shares_files:
        candidates = [header for header in headers if _suggests_column(header, r"scores?|rated?|liked?|thumbs?", False)]
        add_fault(candidates, "a rating", "Read the file as ratings with --set 'input.ratings.rating={header}'")
    if _is_artist_log(source, raw):
        candidates = [
            header
            for header in headers
            if _suggests_column(header, r"\w*(?:track|song|title|recording)\w*|isrc", False)
        ]
        advice = f"Name it with --set 'input.{source.name}.track_name={{header}}', or as `item` if it is an id"
        add_fault(candidates, "a track", advice)
    return faults


def _is_artist_log(source: Source, raw: RawInput) -> bool:
    """Return whether the artist became the item only because no column of tracks was recognised."""
    headers = raw.mapping.headers_by_column
    if source.name not in (*MAIN_LOGS, "blocked") or "item" in source.configured_headers or source.layout:
        return False
    if "item" in headers:
        return get_header_key(headers["item"]) in ARTIST_HEADERS
    return not headers.keys() & {"track_name", "track_mbid"}


def _suggests_column(header: str, pattern: str, excludes_unrelated: bool) -> bool:
    words = split_words(header)
    return has_word(words, pattern) and not (excludes_unrelated and has_word(words, _UNRELATED_WORDS))
