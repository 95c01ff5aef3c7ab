"""The file names and columns of public data sets and personal exports."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tastegraph.errors import UserError
from tastegraph.ingest.formats import COMPRESSION_SUFFIX
from tastegraph.storage import File, shown


@dataclass(frozen=True)
class LayoutInput:
    file_pattern: str
    options: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the input's `Source`."""


@dataclass(frozen=True)
class DirectoryLayout:
    """A data set of several files, which is recognised by the file of its first input."""

    name: str
    inputs: Mapping[str, LayoutInput]


def _make_hetrec_input(name: str, encoding: str = "utf-8", **headers: str) -> LayoutInput:
    return LayoutInput(rf"{name}\.dat", {"format": "tsv", "encoding": encoding, "layout_headers": headers})


def _make_kdd_input(pattern: str) -> LayoutInput:
    return LayoutInput(rf"{pattern}\d?(\.txt)?", {"format": "kdd", "time_format": "seconds"})


DIRECTORY_LAYOUTS = (
    DirectoryLayout(
        "HetRec",
        {
            "plays": _make_hetrec_input("user_artists", item="artistID", plays="weight"),
            "items": _make_hetrec_input("artists", item="id"),
            "tags": _make_hetrec_input("user_taggedartists", item="artistID", tag="tagID"),
            "tag_names": _make_hetrec_input("tags", "cp1252", item="tagID", tag="tagValue"),
            "friends": _make_hetrec_input("user_friends"),
        },
    ),
    DirectoryLayout(
        "KDD Cup",
        {
            "ratings": _make_kdd_input("(train|validation)idx"),
            "pairs": _make_kdd_input("testidx"),
            "items": _make_kdd_input("(track|album|artist)data"),
            "tags": _make_kdd_input("(track|album)data"),
        },
    ),
    DirectoryLayout(
        "Audioscrobbler",
        {
            "plays": LayoutInput(r"user_artist_data(_small)?\.txt", {"header": ("user", "artist_id", "plays")}),
            "items": LayoutInput(r"artist_data(_small)?\.txt", {"header": ("item", "name"), "separator": "\t"}),
            "aliases": LayoutInput(r"artist_alias(_small)?\.txt", {"header": ("item", "canonical_item")}),
        },
    ),
)
PUBLIC_FILE_STEMS = {
    "plays": r"usersha1-artmbid-artname-plays|userid-timestamp-artid-artname-traid-traname|train_triplets|jams|listens",
    "users": r"usersha1-profile|userid-profile",
}
"""The names that data sets with one file for each input give it."""
SPOTIFY_HISTORY_FILE = r"(?i)(?:Streaming_History_Audio|StreamingHistory(?:_music_)?\d|endsong).*\.json"
USER_FILE = "user.json"


def match_directory_layout(
    directory: str, entries: Sequence[File]
) -> tuple[DirectoryLayout | None, dict[str, list[File]]]:
    """Return the layout that a directory's entries have, if any, and the files of each of its inputs."""
    for layout in DIRECTORY_LAYOUTS:
        files_by_input = {}
        for name, layout_input in layout.inputs.items():
            pattern = layout_input.file_pattern + COMPRESSION_SUFFIX
            if files := [entry for entry in entries if re.fullmatch(pattern, entry.name.lower())]:
                files_by_input[name] = files
        if next(iter(layout.inputs)) in files_by_input:
            _validate_layout_files(directory, layout, files_by_input)
            return layout, files_by_input
    return None, {}


def _validate_layout_files(directory: str, layout: DirectoryLayout, files_by_input: Mapping[str, list[File]]) -> None:
    if layout.name == "HetRec" and "tags" in files_by_input and "tag_names" not in files_by_input:
        raise UserError(f"{shown(directory)} lacks tags.dat, which names the tags in user_taggedartists.dat.")
    names = " ".join(file.name for files in files_by_input.values() for file in files)
    if layout.name == "KDD Cup" and len(set(re.findall(r"\d(?=\.txt)", names))) > 1:
        raise UserError(
            f"{shown(directory)} mixes the files of Tracks 1 and 2, whose ids differ. Give each its own directory."
        )


def select_export_logs(files: Sequence[File]) -> list[File] | None:
    """Return the listening history among the files of personal exports, or None if they are no known export.

    Such exports also hold playlists, searches, feedback and account details.
    """
    export_directories = [file.path.removesuffix(USER_FILE) for file in files if file.name == USER_FILE]
    listens_prefixes = tuple(f"{directory}listens" for directory in export_directories)
    logs = [
        file for file in files if re.match(SPOTIFY_HISTORY_FILE, file.name) or file.path.startswith(listens_prefixes)
    ]
    return logs or None
