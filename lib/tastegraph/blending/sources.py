"""The single models, fitted, as they see a batch of users. The work for a user is bounded, whatever the community."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tastegraph.blending.community import Community
from tastegraph.kernels import als, listeners, topk, votes
from tastegraph.kernels.lanes import aligned
from tastegraph.kernels.lists import Lists, Rules, empty_lists, fill_with_popular, listed
from tastegraph.kernels.sparse import (
    Rows,
    as_scipy,
    entries_of,
    first_of_each,
    of_scipy,
    offsets,
    row_of_each,
    take,
    transpose,
)
from tastegraph.settings import Settings

SINGLE_MODELS = ("popular", "neighbours", "rp3beta", "user_neighbours", "als")
TABLES = ("neighbours", "rp3beta")
CANDIDATES = {"als": 50, "rp3beta": 60, "user_neighbours": 60, "neighbours": 20, "friends": 20, "artists": 30}
USERS_AT_ONCE, MOST_FRIENDS, TRACKS_AN_ARTIST = 500, 200, 100


@dataclass(frozen=True)
class Factors:
    """ALS's items. A user's factors are solved from them when they are needed."""

    items: np.ndarray
    whitened: als.Whitened
    alpha: float

    @classmethod
    def of(
        cls, items: np.ndarray, alpha: float, regularization: float, allocate: Callable[..., Any] = aligned
    ) -> Factors:
        return cls(items, als.whiten(items, als.gram(items), regularization, allocate), alpha)

    def weigh(self, history: Rows) -> Rows:
        return history._replace(values=als.weights(history.values, self.alpha))

    def users(self, history: Rows) -> np.ndarray:
        start = np.zeros((history.height, self.items.shape[1]), np.float32)
        return als.solve(self.weigh(history), start, self.whitened, als.LAST_STEPS, 1)


@dataclass(frozen=True)
class Sources:
    """`tables` holds each item's neighbours, for the models `neighbours` and `rp3beta`."""

    community: Community
    traits: Mapping[str, Rows]
    factors: Factors
    tables: Mapping[str, Rows]
    settings: Settings
    rules: Rules
    allocate: Callable[..., np.ndarray] = np.empty

    def under(self, rules: Rules) -> Sources:
        return self if rules is self.rules else replace(self, rules=rules)

    def each[Result](self, users: np.ndarray, work: Callable[[Batch, slice], Result], threads: int) -> list[Result]:
        """`work` on each batch of `users` and its place among them."""
        first, *rest = [slice(start, start + USERS_AT_ONCE) for start in range(0, max(len(users), 1), USERS_AT_ONCE)]
        done = [work(Batch(self, users[first]), first)]  # alone, so that what is cached is computed once
        with ThreadPoolExecutor(threads) as pool:
            return done + list(pool.map(lambda some: work(Batch(self, users[some]), some), rest))

    @cached_property
    def screen(self) -> topk.Screen:
        items, allowed = self.factors.items, self.rules.allowed
        some = Batch(self, np.arange(min(self.community.loved.height, 2 * USERS_AT_ONCE))).factors
        return topk.screen(items, allowed, some, self.allocate(topk.tiles_shape(allowed, items.shape[1]), np.float32))

    @cached_property
    def tracks(self) -> Rows:
        """Each artist's most popular items."""
        by_item = self.traits["artist"]
        weights = self.community.listeners[row_of_each(by_item.indptr)].astype(np.float32) ** 0.3
        return first_of_each(transpose(by_item._replace(values=weights), by_item.indices.max() + 1), TRACKS_AN_ARTIST)

    @cached_property
    def about_items(self) -> dict[str, np.ndarray]:
        """Features by item number."""
        counts, about = np.maximum(self.community.listeners, 1), dict(self.community.about_items)
        cosines, walks = (as_scipy(self.tables[name], len(counts)) for name in TABLES)
        about["closeness"] = cosines @ np.ones(len(counts), np.float32)
        about["reached"] = walks.T @ counts.astype(np.float32) / counts
        about["length"] = np.linalg.norm(self.factors.items, axis=1)
        for name in sorted(self.traits.keys() & {"artist", "album"}):
            members = as_scipy(self.traits[name])
            about[f"{name}'s items"] = members @ (members.T @ np.ones(len(counts)))
            about[f"share of {name}"] = counts / np.maximum(members @ (members.T @ counts), 1)
        return {name: values.astype(np.float32) for name, values in about.items()}


class Batch:
    """Some users, by number. What several models or features need is `found` once, and holds under any rules."""

    def __init__(self, sources: Sources, users: np.ndarray) -> None:
        self.sources, self.users, self.community = sources, users.astype(np.int64), sources.community
        self.entries, indptr = entries_of(self.community.loved.indptr, self.users)
        self.history = Rows(indptr, self.community.loved.indices[self.entries], self.community.plays[self.entries])
        self.weighted = self.history._replace(values=np.log1p(self.history.values))
        self.found: dict[str, Any] = {}

    @property
    def factors(self) -> np.ndarray:
        if "factors" not in self.found:
            self.found["factors"] = self.sources.factors.users(self.history)
        return self.found["factors"]

    def people(self, kind: str) -> tuple[Rows, np.ndarray]:
        """The `user_neighbours` or `friends`, valued by their cosine with the user, and their `agreements`."""
        if kind not in self.found:
            everyone, wanted = self.community.everyone, self.sources.settings.user_neighbours
            if kind == "friends" and self.community.friends is not None:
                others = first_of_each(take(self.community.friends, self.users), MOST_FRIENDS)
            else:
                others = listeners.closest(everyone, self.users, wanted.top, wanted.paths, 1)
            agreed = listeners.agreements(everyone, self.community.loved.values, self.users, others)
            scales = everyone.scales[others.indices] * everyone.scales[self.users][row_of_each(others.indptr)]
            self.found[kind] = others._replace(values=(agreed[:, 4] * scales).astype(np.float32)), agreed
        return self.found[kind]

    def voters(self, source: str) -> tuple[Rows, Rows]:
        """Who votes for each user's items under a source, and the table of what they vote for."""
        if source in self.sources.tables:
            return self.weighted, self.sources.tables[source]
        if source == "artists":
            artists = as_scipy(self.sources.traits["artist"])
            return of_scipy(as_scipy(self.weighted, artists.shape[0]) @ artists), self.sources.tracks
        others = self.people(source)[0]
        weights = others.values + np.float32(0.02) if source == "friends" else others.values**2
        return others._replace(values=weights), self.community.everyone.by_user

    def rank(self, source: str, lists: Lists, rules: Rules) -> Lists:
        """Fill `lists` by one source."""
        if source == "als":
            topk.rank(self.factors, self.sources.factors.items, self.sources.screen, self.history, rules, lists, 1)
        elif source == "popular":
            shares = self.community.listeners / self.community.loved.height
            fill_with_popular(lists, self.history, rules, np.flatnonzero(rules.allowed).astype(np.int32), shares)
        else:
            votes.rank(*self.voters(source), self.history, rules, lists, 1)
        return lists

    def candidates(self, length: int = 0) -> Rows:
        """The union of the sources' best. ALS alone obeys the cap on an artist, and offers enough to fill a list."""
        absent = {"friends": self.community.friends is None, "artists": "artist" not in self.sources.traits}
        rules, found = self.sources.rules, []
        for source, count in CANDIDATES.items():
            if not absent.get(source):
                lists = empty_lists(len(self.users), max(count, length) if source == "als" else count, 0)
                found.append(
                    listed(self.rank(source, lists, rules if source == "als" else rules._replace(per_artist=0)))
                )
        items = np.sort(np.hstack(found), axis=1)
        new = np.diff(items, axis=1, prepend=-1) > 0
        return Rows(offsets(new.sum(1)), items[new], np.zeros(new.sum(), np.float32))
