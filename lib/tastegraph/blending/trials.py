"""Choosing the single models' main settings, by a pattern search of a set number of trials."""

from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tastegraph.blending.folds import Fold
from tastegraph.blending.sources import Sources
from tastegraph.settings import Settings

MARGIN = 1.002
"""A trial must beat the best so far by this factor."""
BOUNDS = {
    "als.alpha": (1e-3, 1e4),
    "als.regularization": (0.1, 1e5),
    "als.rank": (16, 192),
    "rp3beta.alpha": (0.1, 1.2),
    "rp3beta.beta": (0.05, 0.8),
    "rp3beta.top": (50, 200),
    "neighbours.top": (50, 200),
    "user_neighbours.top": (50, 400),
}


@dataclass(frozen=True)
class Move:
    """Multiplies some settings of one model. A `costly` move makes the model larger."""

    factors: Mapping[str, float]
    costly: bool = False
    first: bool = True

    @property
    def model(self) -> str:
        return next(iter(self.factors)).partition(".")[0]

    def reversed(self) -> Move:
        return Move({key: 1 / factor for key, factor in self.factors.items()}, first=False)


MOVES = (
    Move({"als.alpha": 3, "als.regularization": 2}),
    Move({"als.regularization": 2}),
    Move({"rp3beta.alpha": 1.4}),
    Move({"rp3beta.beta": 1.3}),
    Move({"user_neighbours.top": 0.5}),
    Move({"als.rank": 3}, costly=True, first=False),
    Move({"rp3beta.top": 2}, costly=True, first=False),
    Move({"neighbours.top": 2}, costly=True),
)


def search(
    fold: Fold, sources: Sources, users: np.ndarray, given: Collection[str], grow: bool
) -> tuple[Sources, list[dict[str, Any]]]:
    """The best sources, and each trial's settings and NDCG. Settings in `given` stay as they are.

    A move that helps is queued again. One that fails at once is tried in reverse. Models get larger only with `grow`.
    """
    free = (replace(move, factors={k: f for k, f in move.factors.items() if k not in given}) for move in MOVES)
    queue = deque(move for move in free if move.factors and (grow or not move.costly))
    best: dict[str, float] = {}
    trials: list[dict[str, Any]] = []
    while queue and len(trials) < sources.settings.tune.trials:
        move = queue.popleft()
        old = values_of(sources.settings)
        new = {key: type(old[key])(f"{old[key] * factor:.3g}") for key, factor in move.factors.items()}
        if not all(BOUNDS[key][0] <= value <= BOUNDS[key][1] for key, value in new.items()):
            continue
        if move.model not in best:
            best[move.model] = fold.single_ndcg(sources, users, move.model)
        trial = fold.refit(sources, move.model, sources.settings.changed(new))
        trials.append({"settings": new, "ndcg": fold.single_ndcg(trial, users, move.model)})
        if trials[-1]["ndcg"] > MARGIN * best[move.model]:
            sources, best[move.model] = trial, trials[-1]["ndcg"]
            queue.append(replace(move, first=False))
        elif move.first:
            queue.append(move.reversed())
    return sources, trials


def values_of(settings: Settings) -> dict[str, Any]:
    """The settings that a search may change."""
    return {key: getattr(getattr(settings, key.partition(".")[0]), key.partition(".")[2]) for key in BOUNDS}
