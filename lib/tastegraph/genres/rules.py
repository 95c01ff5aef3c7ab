"""Which tags are genres, and which spellings are one genre."""

import fnmatch
import re
import tomllib
import unicodedata
from importlib.resources import files
from typing import Any

from tastegraph.settings import Profiles


def words(tag: str) -> str:
    """A tag in lower case, without accents or punctuation. `&` and `'n'` read as `and`."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", tag.casefold()))
    spaced = "".join(mark if unicodedata.category(mark)[0] in "LMN" or mark in "*&'" else " " for mark in plain)
    return " ".join(re.sub(r"&|(?<=\w)[ ']+n[ ']+(?=\w)", " and ", spaced).replace("'", "").split())


def _joined(tag: str) -> str:
    return words(tag).replace(" ", "")


class Rules:
    """The built-in rules in rules.toml, under the user's own."""

    def __init__(self, settings: Profiles) -> None:
        built_in: dict[str, Any] = {"aliases": {}, "not_genres": {}, "telltale_words": []}
        if settings.default_rules:
            built_in = tomllib.loads(files(__package__).joinpath("rules.toml").read_text(encoding="utf-8"))
        spellings = {spelling: genre for genre, others in built_in["aliases"].items() for spelling in others}
        self._aliases = {_joined(spelling): _joined(genre) for spelling, genre in spellings.items()}
        own = {self._merged(spelling): genre for spelling, genre in settings.aliases.items()}
        self._own_aliases = {spelling: self._merged(genre) for spelling, genre in own.items()}
        self.names = {self._merged(genre): genre for genre in own.values()}
        """The names that the user gave to genres, by key."""
        self.insisted = {self._key(genre) for genre in (*settings.genres, *own.values())}
        """The keys of tags that the user called genres."""
        usual = [tag for group in built_in["not_genres"].values() for tag in group]
        telltale = [
            f"{before}{word}{after}"
            for word in built_in["telltale_words"]
            for before in ("", "* ")
            for after in ("", " *")
        ]
        refused = [*usual, *telltale, *settings.not_genres]
        self._refused = {self._key(tag) for tag in refused if "*" not in tag}
        patterns = [fnmatch.translate(words(tag)) for tag in refused if "*" in tag]
        dates = [r"\d+ ?(s|er|ies)?\Z"] if settings.default_rules else []
        self._patterns = re.compile("|".join([r"\Z", *patterns, *dates]))

    def key(self, tag: str) -> str | None:
        """What all spellings of a genre share, or None for a tag that is no genre."""
        key = self._key(tag)
        return None if key not in self.insisted and (key in self._refused or self._patterns.match(words(tag))) else key

    def _merged(self, tag: str) -> str:
        joined = _joined(tag)
        return self._aliases.get(joined, joined)

    def _key(self, tag: str) -> str:
        merged = self._merged(tag)
        return self._own_aliases.get(merged, merged)
