"""The questions. Each answer is a dict of plain values, as `--json` prints it."""

import os
import random
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pyarrow.compute as pc

from tastegraph import ids
from tastegraph.errors import UserError
from tastegraph.queries import audiences, coplays, people, playlist
from tastegraph.queries.catalogue import Catalogue, label
from tastegraph.queries.genres import genres_like
from tastegraph.queries.published import Published
from tastegraph.queries.statements import statements

Answer = dict[str, Any]
Values = Sequence[str] | str
ORDERS = ("llr", "lift", "coplays")


def open(output: str | os.PathLike[str], run: str | None = None) -> Answers:
    """Questions on the run that is published in `output` now, or on the given one. This starts no Java."""
    return Answers(Published(output, run))


class Answers:
    def __init__(self, published: Published) -> None:
        self._published, self.manifest = published, published.manifest

    @cached_property
    def _catalogue(self) -> Catalogue:
        return Catalogue(self._published.read_table("catalogue"), blocked_items=self._published.blocked_items)

    def table(self, name: str) -> Any:
        """A whole published table, as a `pyarrow.Table`."""
        if name not in self.manifest.tables:
            raise UserError(f"There is no table {name!r}. The tables are {', '.join(self.manifest.tables)}.")
        return self._published.read_table(name)

    def sql(self, engine: str = "duckdb") -> list[str]:
        """Statements that give each table's name a meaning in `duckdb`, `spark` or `trino`."""
        return statements(self._published, engine)

    def examples(self) -> tuple[str, Any]:
        """An item and a user to ask about."""
        item = self._catalogue.top("listeners", 1)[0]
        unique = pc.sum(pc.equal(self._catalogue.table["name"], item["name"])).as_py() == 1
        user = self._published.dataset("plays").head(1, columns=["user"])["user"][0].as_py()
        return item["name"] if unique and item["name"].isprintable() else f"id:{item['item']}", user

    def stats(self) -> Answer:
        """Totals, means, the top tens, and the most co-played pair."""
        catalogue, users, pairs = self._catalogue, self._published.listeners, self.manifest.tables["plays"].rows
        items = pc.sum(pc.greater(catalogue.table["listeners"], 0)).as_py()
        plays = sum(catalogue.table["plays"].to_pylist())
        top_pair, notes = None, []
        if not self._published.has("top_pairs"):
            notes.append("Run the associations job to see the most co-played pair.")
        elif rows := self._published.rows("top_pairs", "rank", 1).to_pylist():
            item, other = catalogue.describe([rows[0]["item"], rows[0]["other"]])
            top_pair = {"item": item, "other": other, **{name: rows[0][name] for name in coplays.MEASURES}}
        return {
            "run": self.manifest.run,
            "users": users,
            "items": items,
            "pairs": pairs,
            "plays": plays,
            "items_per_user": pairs / users,
            "users_per_item": pairs / items,
            "plays_per_pair": plays / pairs,
            "most_plays": catalogue.top("plays", 10),
            "most_listeners": catalogue.top("listeners", 10),
            "top_pair": top_pair,
            "notes": notes,
        }

    def related(
        self, item: Any, by: str = "llr", min_coplays: int = 1, top: int = 10, other_artists: bool = False
    ) -> Answer:
        """What an item's listeners also play. `other_artists` leaves out tracks by the item's own artist."""
        if by not in ORDERS:
            raise UserError(f"Neighbours cannot be ordered by {by!r}. Choose {', '.join(ORDERS)}.")
        notes: list[str] = []
        found = self._catalogue.find(item, notes)
        artist = found["artist"] if other_artists else None
        if other_artists and not artist:
            notes.append(f"{label(found)} has no artist in the items input, so nothing is left out.")
        rows = coplays.related(self._published, self._catalogue, found, by, min_coplays, _count(top), artist)
        return {"item": found, "by": by, "related": rows, "notes": notes}

    def pair(self, item: Any, other: Any) -> Answer:
        """Co-plays, joint, confidence (of `other`, given `item`), lift and log-likelihood ratio."""
        notes: list[str] = []
        first, second = self._catalogue.find(item, notes), self._catalogue.find(other, notes)
        return {"item": first, "other": second, **coplays.pair(self._published, first, second), "notes": notes}

    def profile(self, user: Any, top: int | None = None) -> Answer:
        """A user's genres, the top genre first."""
        rows = self._published.rows("profiles", "user", user).sort_by("rank")
        known = rows if len(rows) else self._published.rows("plays", "user", user, ["user"])
        if not len(known):
            raise UserError(f"User {user} has no plays in run {self.manifest.run}.")
        priors = {row["genre"]: row["prior"] for row in self.table("genres").to_pylist()}
        genres = rows.drop_columns("user")[: top and _count(top)].to_pylist()
        return {
            "user": known["user"][0].as_py(),
            "top_genre": genres[0]["genre"] if genres else None,
            "genres": [row | {"prior": priors[row["genre"]]} for row in genres],
            "notes": [] if genres else [f"Nothing that user {user} plays has a genre."],
        }

    def recommend(self, user: Any, top: int | None = None, long_tail: bool = False) -> Answer:
        """A user's list beside their most played items. A user who is not known gets the most popular items."""
        rows = self._published.rows("long_tail" if long_tail else "recommendations", "user", user).sort_by("rank")
        played = self._published.rows("plays", "user", user, ["user", "item", "plays"])
        known = [*rows["user"][:1].to_pylist(), *played["user"][:1].to_pylist()]
        if not known and self._published.has("ratings"):
            known = self._published.rows("ratings", "user", user, ["user"])["user"][:1].to_pylist()
        notes = [] if len(rows) else [f"User {user} has heard everything that may be recommended."]
        if not known:
            rows = self._published.read_table("fallback").sort_by("rank")
            notes = [f"User {user} is not in run {self.manifest.run}, so these are the most popular items."]
        listed = rows[: top and _count(top)].to_pylist()
        own = played.take(ids.order(played["item"], -played["plays"].to_numpy()))[: len(listed) or 10]
        wanted = {item for row in listed for item in (row["item"], *row.get("because", ()))} | {
            *own["item"].to_pylist()
        }
        named = {item["item"]: item for item in self._catalogue.describe(wanted)}
        return {
            "user": known[0] if known else user,
            "known": bool(known),
            "recommendations": [
                {"rank": row["rank"], **named[row["item"]], "score": row.get("score")}
                | {"because": [named[item] for item in row.get("because", ())]}
                for row in listed
            ],
            "history": [named[row["item"]] | {"plays": row["plays"]} for row in own.to_pylist()],
            "notes": notes,
        }

    def playlist(
        self,
        items: Sequence[Any] | str,
        model: str = "als",
        top: int = 25,
        per_artist: int = 3,
        listeners: int = 3,
        shuffle: bool = False,
        seed: int | None = None,
    ) -> Answer:
        """Unheard items for a new listener who likes these. The model `svd` sums this many similar `listeners`."""
        if model not in playlist.MODELS:
            raise UserError(f"There is no playlist model {model!r}. Choose {', '.join(playlist.MODELS)}.")
        notes: list[str] = []
        found = (self._catalogue.find(item, notes) for item in ([items] if isinstance(items, str) else items))
        liked = list({item["item"]: item for item in found}.values())
        if not any(item["listeners"] for item in liked):
            raise UserError("A playlist needs a liked item that somebody has played.")
        scored = playlist.MODELS[model](self._published, self._catalogue, liked, _count(listeners))
        picks = playlist.picks(self._published, self._catalogue, liked, scored, _count(top), per_artist)
        if shuffle:
            random.Random(seed).shuffle(picks)
        ranked = [{"rank": rank, **pick} for rank, pick in enumerate(picks, 1)]
        return {"liked": liked, "model": model, "playlist": ranked, "listeners": list(scored.listeners), "notes": notes}

    def search(self, text: str, top: int = 10) -> Answer:
        """Items and genres with a name like `text`. Each genre comes with its most typical items."""
        items, genres = (
            self._catalogue.search(text, _count(top)),
            genres_like(self._published, self._catalogue, text, top),
        )
        return {
            "text": text,
            "items": items,
            "genres": genres,
            "notes": [] if items or genres else ["Nothing is close."],
        }

    def metrics(self) -> Answer:
        """Each model's scores on hidden rows, with 95% intervals."""
        rows, jobs = self._published.read_table("metrics").to_pylist(), self.manifest.jobs
        tuned = jobs["tune"].notes if "tune" in jobs["evaluate"].upstream else []
        return {"run": self.manifest.run, **jobs["evaluate"].summary, "metrics": rows, "notes": tuned}

    def artist(self, name: Any, top: int = 10) -> Answer:
        """An artist's fans: what else they play, their genres and places, and how many came each month."""
        return audiences.artist(self._published, name, _count(top))

    def reach(
        self,
        genre: Values = (),
        country: Values = (),
        age: Values = (),
        gender: Values = (),
        impressions: int | None = None,
        like: str | None = None,
    ) -> Answer:
        """The audience with any of each trait's values, and its clicks on a new campaign, or one `like` an old one."""
        traits = {"genre": genre, "country": country, "age_band": age, "gender": gender}
        wanted = {name: [values] if isinstance(values, str) else values for name, values in traits.items() if values}
        return audiences.reach(self._published, wanted, None if impressions is None else _count(impressions), like)

    def follows(self, user: Any, top: int | None = None) -> Answer:
        """The most similar listeners who are not yet a user's friends, with rare items that they share."""
        return people.follows(self._published, self._catalogue, user, top and _count(top))

    def feed(self, user: Any, top: int | None = None) -> Answer:
        """What a user's friends play and the user has not heard."""
        return people.feed(self._published, self._catalogue, user, top and _count(top))


def _count(top: int) -> int:
    if top < 1:
        raise UserError(f"A number of rows must be at least 1, not {top}.")
    return top
