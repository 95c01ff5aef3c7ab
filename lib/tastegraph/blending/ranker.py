"""The blend's lists: candidates in the ranker's order, or one single model's, with reasons and new releases."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tastegraph.blending.features import features
from tastegraph.blending.sources import Batch, Sources
from tastegraph.blending.traits import imputed
from tastegraph.kernels import topk, trees, votes
from tastegraph.kernels.explain import explain
from tastegraph.kernels.lists import Lists, Rules, empty_lists, end_with, listed, offer_all
from tastegraph.kernels.sparse import Rows, offsets, places, select
from tastegraph.kernels.trees import Forest

PLACES_A_RELEASE, SPARE_RELEASES = 5, 4
"""At most one place in so many goes to a new release. The spare ones stand in for those that the rules refuse."""


@dataclass(frozen=True)
class Ranker:
    """Trees over the features `names`. Their sum plus `offset` is the log odds that a candidate is a hidden item."""

    forest: Forest
    names: list[str]
    offset: float

    def rank(self, batch: Batch, lists: Lists) -> Lists:
        candidates = batch.candidates(lists.items.shape[1])
        found, absent = features(batch, candidates), np.zeros(len(candidates.indices), np.float32)
        odds = trees.predict(self.forest, np.array([found.get(name, absent) for name in self.names])) + self.offset
        offer_all(lists, candidates, 1 / (1 + np.exp(-odds)), batch.sources.rules)
        return lists

    def as_arrays(self) -> dict[str, Any]:
        return {**self.forest._asdict(), "names": pa.array(self.names), "offset": np.array([self.offset])}

    @classmethod
    def of(cls, arrays: dict[str, Any]) -> Ranker:
        forest = Forest(*(arrays[name].copy() for name in Forest._fields))
        return cls(forest, arrays["names"].to_pylist(), float(arrays["offset"][0]))


class NewReleases:
    """Items with tags and no plays. They borrow factors from the played items that share their tags or artist."""

    def __init__(self, sources: Sources, unplayed: np.ndarray) -> None:
        tags, factors = sources.traits.get("tags"), sources.factors
        fresh = np.zeros_like(unplayed) if tags is None else unplayed & (np.diff(tags.indptr) > 0)
        if fresh.any():
            fresh[sources.community.loved.indices] = False  # rated, or played before a look-back
        self._rules, self._tags = sources.rules._replace(allowed=fresh), tags
        if fresh.any():
            traits = [sources.traits[name] for name in ("tags", "artist") if name in sources.traits]
            borrowed = imputed(factors.items, traits, np.flatnonzero(fresh))
            # No other use of the factors reads the rows of unplayed items.
            factors.items[fresh], factors.whitened.factors[fresh] = borrowed, borrowed @ factors.whitened.forward
            tiles = sources.allocate(topk.tiles_shape(fresh, borrowed.shape[1]), np.float32)
            self._screen = topk.screen(factors.items, fresh, borrowed, tiles)

    def add(self, batch: Batch, lists: Lists, rules: Rules, wanted: int) -> None:
        """End each list with the releases that suit its user best, if they share a tag with what the user plays."""
        places = min(wanted, lists.items.shape[1] // PLACES_A_RELEASE)
        if not places or self._tags is None or not self._rules.allowed.any():
            return
        best = empty_lists(len(batch.users), places + SPARE_RELEASES, 0)
        topk.rank(batch.factors, batch.sources.factors.items, self._screen, batch.history, self._rules, best, 1)
        liked = (listed(best) >= 0) & (best.scores > 0)
        picks = Rows(offsets(liked.sum(1)), best.items[liked], best.scores[liked].astype(np.float32))
        end_with(lists, select(picks, votes.likeness(batch.weighted, self._tags, picks, 1)[0] > 0), places, rules)


def give_reasons(batch: Batch, lists: Lists) -> None:
    """The user's items that add most to RP3beta's score or, where none adds to that, to ALS's."""
    factors = batch.sources.factors
    votes.explain(*batch.voters("rp3beta"), lists, 1)
    lacking = (lists.because[:, :, :1] < 0).any(2) & (listed(lists) >= 0)
    rest, (user, place) = empty_lists(*lists.because.shape), np.nonzero(lacking)
    rest.sizes[:], front = lacking.sum(1), places(lacking.sum(1))
    rest.items[user, front] = lists.items[user, place]
    explain(factors.weigh(batch.history), factors.whitened.factors, rest, 1)
    lists.because[user, place] = rest.because[user, front]
