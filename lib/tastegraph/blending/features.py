"""What the ranker sees of a user and a candidate.

Scores are mostly given relative to the user's best, so that a ranker trained on part of a log holds on all of it.
"""

from collections.abc import Iterator

import numpy as np

from tastegraph.blending.community import RECENT, ages, lately
from tastegraph.blending.sources import Batch
from tastegraph.kernels import als, votes
from tastegraph.kernels.sparse import Rows, row_of_each, select

Named = Iterator[tuple[str, np.ndarray]]
TINY = np.float32(1e-12)


def features(batch: Batch, candidates: Rows) -> dict[str, np.ndarray]:
    """A float32 array for each feature, with a value for each entry of `candidates`."""
    pairs, found = _Pairs(batch, candidates), dict[str, np.ndarray]()
    for group in (_degrees, _als, _item_votes, _listeners, _friends, _traits):
        found.update(group(pairs))
    likely = candidates._replace(values=found["rp3beta"] * found["user_neighbours"])
    further = pairs.sums(select(likely, likely.values > 0.05), batch.sources.tables["rp3beta"])
    found["near other candidates"] = pairs.relative(further[1])
    return {name: values.astype(np.float32, copy=False) for name, values in found.items()}


class _Pairs:
    def __init__(self, batch: Batch, candidates: Rows) -> None:
        self.batch, self.candidates, self.sources, self.item = batch, candidates, batch.sources, candidates.indices
        self._sizes = np.diff(candidates.indptr)
        self.own = self.total(batch.history, batch.history.values > 0)
        self.weight = self.total(batch.weighted, batch.weighted.values)
        self.listeners = self.listeners_of(self.item)

    def listeners_of(self, items: np.ndarray) -> np.ndarray:
        starts = self.batch.community.everyone.by_item.indptr
        return np.maximum(starts[items + 1] - starts[items], 1).astype(np.float32)

    def by_user(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(values.astype(np.float32), self._sizes)

    def total(self, rows: Rows, values: np.ndarray) -> np.ndarray:
        """The sum over each user's row, for each of their candidates."""
        return self.by_user(np.bincount(row_of_each(rows.indptr), values, rows.height)) + TINY

    def relative(self, scores: np.ndarray) -> np.ndarray:
        some = self._sizes > 0
        best = np.maximum.reduceat(np.abs(scores), self.candidates.indptr[:-1][some]) if some.any() else scores
        return scores / np.repeat(best + TINY, self._sizes[some])

    def sums(self, voters: Rows, table: Rows, *weights: np.ndarray) -> np.ndarray:
        more = np.column_stack([np.empty((len(voters.indices), 0)), *weights]).astype(np.float32, order="C")
        return votes.sums(voters, more, table, self.candidates, len(self.sources.rules.allowed), 1)


def _degrees(pairs: _Pairs) -> Named:
    history, about = pairs.batch.history, pairs.sources.about_items
    usual = pairs.total(history, np.log(about["share"][history.indices] + TINY) * (history.values > 0)) / pairs.own
    yield "user's items", pairs.own
    yield "user's candidates", pairs.by_user(np.diff(pairs.candidates.indptr))
    yield "user's usual share", usual
    yield "share over the usual", np.log(about["share"][pairs.item] + TINY) - usual
    yield from ((f"item's {name}", values[pairs.item]) for name, values in about.items())


def _als(pairs: _Pairs) -> Named:
    users = pairs.batch.factors
    scores = als.dots(users, pairs.sources.factors.items, pairs.candidates)
    cosines = scores / (
        pairs.by_user(np.linalg.norm(users, axis=1)) * pairs.sources.about_items["length"][pairs.item] + TINY
    )
    yield from {"als": pairs.relative(scores), "als score": scores}.items()
    yield from {"als cosine": cosines, "als cosine, relative": pairs.relative(cosines)}.items()


def _item_votes(pairs: _Pairs) -> Named:
    batch, community = pairs.batch, pairs.batch.community
    popularity = pairs.listeners_of(batch.history.indices)
    weights = {"from rare items": batch.weighted.values / np.sqrt(popularity)}
    weights["from loved items"] = community.loved.values[batch.entries]
    if community.days is not None:
        recent = lately(ages(community.days[batch.entries], community.span))
        weights.update({f"lately {share}": column for share, column in zip(RECENT, recent.T, strict=True)})
        yield "user's activity lately", pairs.total(batch.history, recent[:, 0]) / pairs.own
    for source in pairs.sources.tables:
        count, total, largest, squares, *more = pairs.sums(*batch.voters(source), *weights.values())
        relative = {"": total, " voters": count, " largest": largest, " squares": squares}
        relative |= {" damped": total / pairs.listeners**0.25, " boosted": total * pairs.listeners**0.25}
        relative |= {f" {name}": values for name, values in zip(weights, more[1::2], strict=True)}
        yield from ((source + name, pairs.relative(values)) for name, values in relative.items())
        yield f"{source} mean", total / pairs.weight
        yield f"{source} share of voters", count / pairs.own
        yield f"{source} share of largest", largest / (total + TINY)


def _listeners(pairs: _Pairs) -> Named:
    """The square counts run through the nearest listeners alone, in the eight configurations."""
    community, name = pairs.batch.community, "user_neighbours"
    (others, agreed), (voters, table) = pairs.batch.people(name), pairs.batch.voters(name)
    breadth = np.maximum(table.indptr[others.indices + 1] - table.indptr[others.indices], 1).astype(np.float32)
    shared = agreed[:, :4].sum(1)
    weights = {
        "cosine": others.values,
        "sharp": voters.values**2,
        "contained": (shared / breadth) ** 2,
        "walk": agreed[:, 4] / np.sqrt(breadth),
        "several shared": (shared > 1) / np.sqrt(breadth),
    }
    count, total, largest, _, *more = pairs.sums(voters, table, *weights.values())
    mass = pairs.total(voters, voters.values)
    relative = {"": total, " largest": largest, " damped": total / pairs.listeners**0.3}
    relative |= {f" {kind}": values for kind, values in zip(weights, more[1::2], strict=True)}
    yield from ((name + kind, pairs.relative(values)) for kind, values in relative.items())
    yield from {f"{name} voters": count, f"{name} mass": mass, f"{name} mean": total / mass}.items()
    yield f"{name} share of listeners", count / pairs.listeners
    yield f"{name} for each listener", total / pairs.listeners
    _, loved, _, _, *squares = pairs.sums(voters, community.loved, agreed[:, :4])
    yield f"{name} who love it", pairs.relative(loved)
    for pattern, (either, love) in enumerate(zip(squares[0::2], squares[1::2], strict=True)):
        yield f"squares {2 * pattern}", (either - love) / (pairs.own * pairs.listeners)
        yield f"squares {2 * pattern + 1}", love / (pairs.own * pairs.listeners)


def _friends(pairs: _Pairs) -> Named:
    if pairs.batch.community.friends is not None:
        voters, table = pairs.batch.voters("friends")
        count, total, *_ = pairs.sums(voters, table)
        yield from {"friends": pairs.relative(total), "friends' weight": total, "friends who play it": count}.items()
        yield "share of friends", count / np.maximum(pairs.by_user(np.diff(voters.indptr)), 1)
        yield "friends among listeners", count / pairs.listeners


def _traits(pairs: _Pairs) -> Named:
    for name, traits in pairs.sources.traits.items():
        match, length = votes.likeness(pairs.batch.weighted, traits, pairs.candidates, 1)
        yield from {name: pairs.relative(match), f"{name} cosine": match / (length + TINY)}.items()
        yield from {f"{name} mean": match / pairs.weight, f"{name} focus": length / pairs.weight}.items()
        yield f"{name} count", match / pairs.weight * pairs.own
