"""A playlist as a file for a spreadsheet (CSV), or for a player or a transfer tool (XSPF, JSPF)."""

import csv
import io
import json
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from tastegraph.errors import UserError

Playlist = dict[str, Any]


def export(playlist: Playlist, file: str | Path, overwrite: bool = False) -> None:
    """The file's ending chooses the format."""
    path = Path(file)
    if path.suffix.lower() not in FORMATS:
        raise UserError(f"Cannot tell a playlist format from {path.name}. End the name with {', '.join(FORMATS)}.")
    try:
        with path.open("w" if overwrite else "x", encoding="utf-8", newline="") as stream:
            stream.write(FORMATS[path.suffix.lower()](playlist))
    except FileExistsError:
        raise UserError(f"{path} exists. Name another file, or add --overwrite.") from None
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None


def _csv(playlist: Playlist) -> str:
    text = io.StringIO("\ufeff")  # the mark tells spreadsheets that this is UTF-8
    text.seek(1)
    rows = [
        [pick["rank"], *(_inert(pick[name]) for name in ("name", "artist", "item", "reason"))]
        for pick in playlist["playlist"]
    ]
    csv.writer(text).writerows([["rank", "title", "artist", "item", "reason"], *rows])
    return text.getvalue()


def _inert(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value


def _title(playlist: Playlist) -> str:
    return f"If you like {', '.join(item['name'] for item in playlist['liked'])}"


def _tracks(playlist: Playlist) -> list[dict[str, str]]:
    tracks = (
        {"title": pick["name"], "creator": pick["artist"], "annotation": pick["reason"]}
        for pick in playlist["playlist"]
    )
    return [{name: text for name, text in track.items() if text} for track in tracks]


def _jspf(playlist: Playlist) -> str:
    return json.dumps(
        {"playlist": {"title": _title(playlist), "track": _tracks(playlist)}}, indent=1, ensure_ascii=False
    )


def _xspf(playlist: Playlist) -> str:
    root = ElementTree.Element("playlist", version="1", xmlns="http://xspf.org/ns/0/")
    ElementTree.SubElement(root, "title").text = _title(playlist)
    tracks = ElementTree.SubElement(root, "trackList")
    for fields in _tracks(playlist):
        track = ElementTree.SubElement(tracks, "track")
        for name, text in fields.items():
            ElementTree.SubElement(track, name).text = text
    ElementTree.indent(root)
    document = '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode")
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", document)  # XML cannot hold these


FORMATS = {".csv": _csv, ".xspf": _xspf, ".jspf": _jspf}
