"""Inner splits of a sample of users, with the single models fitted on each, in memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tastegraph.blending.community import Community
from tastegraph.blending.sources import TABLES, Batch, Factors, Sources
from tastegraph.blending.traits import Labels
from tastegraph.kernels import als, metrics, seeding
from tastegraph.kernels.lists import Lists, Rules, empty_lists, listed
from tastegraph.kernels.neighbours import Neighbours, measure_of
from tastegraph.kernels.sparse import Rows, find, places, row_of_each, select, take, transpose, without_zeros
from tastegraph.kernels.votes import LONGEST_ROW
from tastegraph.settings import Settings

SHARE = 0.15
"""The part of the sample's plays that a fold hides."""


@dataclass(frozen=True)
class Sample:
    """Some users' plays, with their ids' hashes and, where the split is to be by time, each entry's first day."""

    plays: Rows
    keys: np.ndarray
    days: np.ndarray | None
    by_time: bool
    friends: Rows | None
    labels: Labels
    allowed: np.ndarray

    def hidden(self, number: int, seed: int) -> np.ndarray:
        """The entries that a fold hides: the latest, or a share of each user's at random."""
        played, user = self.plays.values > 0, row_of_each(self.plays.indptr)
        if self.by_time and self.days is not None and (dated := self.days[played & ~np.isnan(self.days)]).size:
            late = played & (self.days > np.quantile(dated, 1 - SHARE, method="lower"))
            if late.any():
                return late
        sizes = np.bincount(user, played, len(self.keys))
        quota = np.minimum(np.floor(sizes * SHARE + seeding.chance(self.keys, seed, number)), sizes - 1)
        luck = np.where(played, seeding.chance(self.keys[user], seed, number, self.plays.indices), 2)
        hidden = np.empty(len(user), bool)
        hidden[np.lexsort((luck, user))] = places(np.diff(self.plays.indptr)) < quota[user]
        return hidden


class Fold:
    """What is left of a sample when some plays are hidden, with their users' tags on those items."""

    def __init__(self, sample: Sample, number: int, seed: int, threads: int) -> None:
        hidden, labels, self._keys, self.threads = sample.hidden(number, seed), sample.labels, sample.keys, threads
        self.hidden, known = select(sample.plays, hidden), select(sample.plays, ~hidden)
        self._by_user = without_zeros(known)
        self._by_item = transpose(self._by_user, len(sample.allowed))
        days = None if sample.days is None else sample.days[~hidden]
        self._community = Community.of(known, self._by_item, days, sample.friends)
        tagger = np.searchsorted(sample.keys, labels.tagger).clip(max=len(sample.keys) - 1)
        own = (sample.keys[tagger] == labels.tagger) & (find(self.hidden, tagger, labels.item) >= 0)
        self._traits = labels.without(own).traits()
        self._rules = Rules(sample.allowed & (self._community.listeners > 0), labels.artists, 0)
        self.users = np.flatnonzero((np.diff(self.hidden.indptr) > 0) & (np.diff(self._by_user.indptr) > 0))

    def fit(self, settings: Settings) -> Sources:
        tables = {name: self._table(name, settings) for name in TABLES}
        return Sources(self._community, self._traits, self._factors(settings), tables, settings, self._rules)

    def refit(self, old: Sources, model: str, settings: Settings) -> Sources:
        """With other settings for one model."""
        factors = self._factors(settings) if model == "als" else old.factors
        tables = {**old.tables, model: self._table(model, settings)} if model in old.tables else old.tables
        return replace(old, factors=factors, tables=tables, settings=settings)

    def ndcg(self, sources: Sources, users: np.ndarray, rank: Callable[[Batch, Lists], Lists]) -> float:
        """The mean over `users`, at `evaluate.k`."""
        k = sources.settings.evaluate.k

        def score(batch: Batch, _: slice) -> np.ndarray:
            items, hidden = listed(rank(batch, empty_lists(len(batch.users), k, 0))), take(self.hidden, batch.users)
            hits = find(hidden, np.arange(len(items)).repeat(k), items.ravel()).reshape(-1, k) >= 0
            return metrics.accuracy(hits, np.diff(hidden.indptr))["ndcg"]

        return float(np.concatenate(sources.each(users, score, self.threads)).mean())

    def single_ndcg(self, sources: Sources, users: np.ndarray, model: str) -> float:
        return self.ndcg(sources, users, lambda batch, lists: batch.rank(model, lists, sources.rules))

    def _factors(self, settings: Settings) -> Factors:
        wanted = settings.als
        assert wanted.alpha
        users, items = (
            rows._replace(values=als.weights(rows.values, wanted.alpha)) for rows in (self._by_user, self._by_item)
        )
        factors = {"users": als.seed(self._keys, settings.seed, wanted.rank) * (np.diff(users.indptr) > 0)[:, None]}
        factors["items"] = np.zeros((items.height, wanted.rank), np.float32)
        for side, rows, other in [("items", items, "users"), ("users", users, "items")] * wanted.iterations:
            fixed = als.whiten(factors[other], als.gram(factors[other]), wanted.regularization)
            factors[side] = als.solve(rows, factors[side], fixed, wanted.steps, self.threads)
        return Factors.of(factors["items"], wanted.alpha, wanted.regularization)

    def _table(self, model: str, settings: Settings) -> Rows:
        (by, top), listeners = measure_of(model, settings), self._community.listeners
        items, neighbours = np.arange(len(listeners)), Neighbours(listeners, self._by_item.indices, by, 1, LONGEST_ROW)
        return neighbours.similarities(items, neighbours.of(items, min(top, len(items)), self.threads))
