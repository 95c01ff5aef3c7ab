"""From a sample of users to the blend's settings, its ranker, and the choice between that and a single model."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tastegraph.blending import trials
from tastegraph.blending.features import features
from tastegraph.blending.folds import Fold, Sample
from tastegraph.blending.ranker import Ranker
from tastegraph.blending.sources import SINGLE_MODELS, Batch, Sources
from tastegraph.kernels import seeding
from tastegraph.kernels.sparse import find, row_of_each, take
from tastegraph.kernels.trees import forest
from tastegraph.models import boosting
from tastegraph.settings import Settings

BLEND = "blend"
FEWEST_USERS, FEWEST_HITS = 30, 1000
"""Users with a hidden play that tuning needs, and hidden plays among the candidates that a ranker needs."""
TRIAL_USERS, MOST_FOLDS, HELD, KEPT = 5000, 4, 0.15, 0.3
"""`HELD` is the share of users who judge the ranker and do not train it. `KEPT` is the share of misses trained on."""


@dataclass(frozen=True)
class Tuned:
    """`model` is what ranks. `ndcg` holds each model's score for users whom the ranker was not trained on."""

    settings: dict[str, Any]
    model: str
    why: str | None = None
    ranker: Ranker | None = None
    ndcg: dict[str, float] = field(default_factory=dict)
    trials: list[dict[str, Any]] = field(default_factory=list)


def tune(sample: Sample, settings: Settings, given: Collection[str], whole: bool, threads: int) -> Tuned:
    """`settings` must hold `als.alpha`. `whole` says that the sample is the whole log."""
    fold = Fold(sample, 0, settings.seed, threads)
    if len(fold.users) < FEWEST_USERS:
        return Tuned(trials.values_of(settings), "als", "too few users have plays to validate on")
    luck = seeding.chance(sample.keys, settings.seed, -1)
    by_luck = fold.users[np.argsort(luck[fold.users])]
    sources, tried = trials.search(fold, fold.fit(settings), np.sort(by_luck[:TRIAL_USERS]), given, whole)
    held = np.sort(by_luck[: int(np.clip(HELD * len(by_luck), FEWEST_USERS, TRIAL_USERS))])
    ranker = _ranker(sample, fold, sources, held)
    judges = held if ranker else fold.users[:TRIAL_USERS]
    scores = {model: fold.single_ndcg(sources, judges, model) for model in SINGLE_MODELS}
    if ranker:
        scores[BLEND] = fold.ndcg(sources, held, ranker.rank)
    model = max(reversed(scores), key=scores.__getitem__)
    why = "the ranker lost on validation" if ranker else "there are too few plays to train a ranker"
    return Tuned(trials.values_of(sources.settings), model, None if model == BLEND else why, ranker, scores, tried)


def _ranker(sample: Sample, first: Fold, sources: Sources, held: np.ndarray) -> Ranker | None:
    """Trained on about `tune.users` lists. A small sample gives them from several folds, unless it is cut in time."""
    settings = sources.settings
    folds = 1 if sample.by_time else int(np.clip(settings.tune.users // len(first.users), 1, MOST_FOLDS))
    found = _examples(sample, first, sources, held, 0)
    if folds * sum(labels.sum() for _, labels in found) < FEWEST_HITS:
        return None
    for number in range(1, folds):
        fold = Fold(sample, number, settings.seed, first.threads)
        found += _examples(sample, fold, fold.fit(settings), held, number)
    names = [name for name in found[0][0] if all(name in inputs for inputs, _ in found)]
    columns = np.array([np.concatenate([inputs[name] for inputs, _ in found]) for name in names])
    labels = np.concatenate([labels for _, labels in found])
    roots = boosting.fit_roots(columns.T, labels, settings.tune.trees, settings.seed, first.threads)
    return Ranker(forest(roots), names, float(np.log(KEPT)))


def _examples(
    sample: Sample, fold: Fold, sources: Sources, held: np.ndarray, number: int
) -> list[tuple[dict[str, np.ndarray], np.ndarray]]:
    """Features and labels, batch by batch, for the users who have a hidden item among their candidates."""

    def describe(batch: Batch, _: slice) -> tuple[dict[str, np.ndarray], np.ndarray]:
        candidates = batch.candidates()
        user = row_of_each(candidates.indptr)
        hit = find(take(fold.hidden, batch.users), user, candidates.indices) >= 0
        luck = seeding.chance(sample.keys[batch.users][user], sources.settings.seed, number, -2, candidates.indices)
        kept = (hit | (luck < KEPT)) & (np.bincount(user, hit)[user] > 0)
        return {name: values[kept] for name, values in features(batch, candidates).items()}, hit[kept]

    users = np.setdiff1d(fold.users, held)[: sources.settings.tune.users]
    return sources.each(users, describe, fold.threads) if len(users) else []
