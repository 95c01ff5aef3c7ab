"""Public data sets whose files have no header, recognised by the shape of their rows."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class Layout(NamedTuple):
    name: str
    inputs: tuple[str, ...]
    row_pattern: str
    header: tuple[str, ...]


_HASH = r"[0-9a-f]{40}"
_TEXT = r"[^\t]*"
_MBID = r"(?:[0-9a-f]{8}-[0-9a-f-]{27})?"
_COUNT = r"\d[\d.,eE+ ]*"
LAYOUTS = (
    Layout(
        "Last.fm 360K",
        ("plays", "test"),
        rf"(?:{_HASH}\t{_TEXT}|[^\t]+\t{_MBID})\t{_TEXT}\t{_COUNT}",
        ("user", "artist_mbid", "artist_name", "plays"),
    ),
    Layout(
        "Last.fm 1K",
        ("plays", "test"),
        rf"[^\t]+\t\d{{4}}-\d\d-\d\dT[^\t]+(?:\t{_TEXT}){{4}}",
        ("user", "time", "artist_mbid", "artist_name", "track_mbid", "track_name"),
    ),
    Layout("Million Song taste profile", ("plays", "test"), rf"\w{{40}}\t[^\t]+\t{_COUNT}", ("user", "song", "plays")),
    Layout(
        "Last.fm profiles",
        ("users",),
        rf"[^\t]+\t[mf]?\t-?\d*\t{_TEXT}\t{_TEXT}",
        ("user", "gender", "age", "country", "signed_up"),
    ),
)


def recognize_layout(rows: Sequence[Sequence[str]], input_name: str) -> Layout | None:
    """Return the layout that most of a file's first rows fit. Spreadsheets may add empty fields."""
    for layout in (layout for layout in LAYOUTS if input_name in layout.inputs):
        texts = ("\t".join(row) for row in rows if len(row) >= len(layout.header))
        match_count = sum(bool(re.fullmatch(rf"{layout.row_pattern}\t*", text)) for text in texts)
        if 2 * match_count > len(rows):
            return layout
    return None
