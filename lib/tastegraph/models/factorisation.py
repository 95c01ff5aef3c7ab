"""Several variants of the rating model, each on every fold, descending side by side."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from tastegraph.blocks import cells
from tastegraph.blocks.descent import Arrays
from tastegraph.blocks.graph import Block
from tastegraph.kernels import descent, seeding
from tastegraph.kernels.descent import ALWAYS, PAIR, PERIODS, Entries, Shared
from tastegraph.kernels.sparse import Rows, row_of_each, select

FIRST_RATE, PATIENCE, WARM_UP, WORTHWHILE = 0.1, 8, 25, 2e-5
USER_PENALTIES, ITEM_PENALTIES, PERIOD_PENALTY = (2.0, 20.0), (4.0, 20.0), 200.0
"""On a bias and on a drift."""


class Variant(NamedTuple):
    """Penalties on sums of squares, for ratings with a standard deviation of 1. None leaves those factors out."""

    factors: float | None
    second: float | None


VARIANTS = (Variant(None, None), Variant(8.0, None), Variant(14.0, 14.0))


@dataclass(frozen=True)
class Fold:
    """Fold `number` of `count` holds out `share` of the ratings, by their hashes."""

    number: int
    count: int
    share: float
    seed: int

    def of_each(self, block: Block) -> np.ndarray:
        luck = seeding.chance(block.keys[row_of_each(block.edges.indptr)], self.seed, block.edges.indices)
        return (
            np.where(luck < self.count * self.share, luck // self.share, ALWAYS)
            .clip(max=self.count - 1)
            .astype(np.int8)
        )

    def hidden(self, block: Block) -> np.ndarray:
        return self.of_each(block) == self.number

    def targets(self, block: Block, lovers: np.ndarray) -> Rows:
        return select(block.edges, self.hidden(block))


class Order(NamedTuple):
    """For one model in one step. With no `shared`, it has stopped. `keep`: its last predictions are its best so far."""

    shared: Shared | None
    rate: float
    step: int
    keep: bool


@dataclass(frozen=True)
class Factorisation:
    """`parts` says which terms each item is the sum of: its own, and its artist's, album's and genres'."""

    folds: list[Fold]
    parts: sparse.csr_matrix
    rank: int
    steps: int
    mean: float
    spread: float
    first_day: int
    span: int
    """The days from the first rating to the last, or 0 to use no times."""
    same_day: bool

    @property
    def models(self) -> list[tuple[Fold, Variant]]:
        return list(product(self.folds, VARIANTS))

    def start(self, cell: dict[str, Any]) -> Arrays:
        block = Block.of(cell)
        edges, pairs = block.edges, block.pairs
        order = np.argsort(np.r_[row_of_each(edges.indptr), row_of_each(pairs.indptr)], kind="stable")
        rated = np.nan_to_num(block.days - self.first_day, nan=-1)
        asked = np.where(np.isnan(pairs.values), self._usual_days(block, rated), pairs.values - self.first_day).clip(
            -1, self.span
        )
        entries = Entries(
            edges.indptr + pairs.indptr,
            np.r_[edges.indices, pairs.indices][order],
            np.r_[(edges.values - self.mean) / self.spread, np.zeros(len(asked))][order].astype(np.float32),
            np.r_[self.folds[0].of_each(block), np.full(len(asked), PAIR, np.int8)][order],
            np.r_[rated, asked][order].astype(np.int32) if self.span else np.full(len(order), -1, np.int32),
        )
        state = entries._asdict()
        for model, (fold, variant) in enumerate(self.models):
            state[f"users{model}"] = np.zeros((3, edges.height, 2 + self._rank(variant.factors)), np.float32)
            state[f"guesses{model}"] = np.zeros((2, _predicted(entries, fold).sum()), np.float32)
        return state

    def _usual_days(self, block: Block, rated: np.ndarray) -> np.ndarray:
        """For each pair, its user's mean day of rating, or the end of the log for a new user."""
        user, dated = row_of_each(block.edges.indptr), rated >= 0
        total, count = (np.bincount(user, weights, len(block.keys)) for weights in (rated * dated, dated))
        return np.where(count > 0, total // np.maximum(count, 1), self.span)[row_of_each(block.pairs.indptr)]

    def step(self, blocks: list[Arrays], order: list[Order], threads: int) -> Arrays:
        with ThreadPoolExecutor(threads) as pool:
            parts = pool.map(lambda model: self._step(blocks, model, order[model]), reversed(range(len(order))))
            return {name: array for part in parts for name, array in part.items()}

    def _step(self, blocks: list[Arrays], model: int, order: Order) -> Arrays:
        for block in blocks if order.keep else ():
            block[f"guesses{model}"][1] = block[f"guesses{model}"][0]
        if order.shared is None:
            return {}
        fold, variant = self.models[model]
        of_shared, errors = Shared(*map(np.zeros_like, order.shared)), np.zeros(2)
        penalties = np.array([*USER_PENALTIES, *[variant.factors] * self._rank(variant.factors)], np.float32)
        for block in blocks:
            entries, users = Entries(*(block[name] for name in Entries._fields)), block[f"users{model}"]
            of_users, guesses = np.zeros_like(users[0]), np.empty_like(entries.values)
            errors += descent.gradient(
                entries, fold.number, self.span, self.same_day, users[0], order.shared, of_users, of_shared, guesses
            )
            errors[0] += descent.adam(users, of_users, penalties, order.rate, order.step)
            block[f"guesses{model}"][0] = guesses[_predicted(entries, fold)]
        return {f"{name}{model}": array for name, array in (*of_shared._asdict().items(), ("errors", errors))}

    def steer(self, step: Callable[[list[Order]], Arrays], threads: int) -> None:
        learners = [_Learner(self, variant, fold) for fold, variant in self.models]
        while True:
            orders = [learner.order() for learner in learners]
            gradient = step(orders)
            if all(order.shared is None for order in orders):
                return
            for model, learner in enumerate(learners):
                learner.learn({name: gradient.get(f"{name}{model}") for name in (*Shared._fields, "errors")})

    def finish(self, number: int, block: Arrays, outcome: None, threads: int) -> Iterator[pa.RecordBatch]:
        """A column for each variant: in `heldF` for fold F's ratings, and in `pairs` as the mean over the folds."""
        result, entries = {}, Entries(*(block[name] for name in Entries._fields))
        for fold in self.folds:
            models = range(fold.number * len(VARIANTS), (fold.number + 1) * len(VARIANTS))
            best = np.column_stack([block[f"guesses{model}"][1] for model in models]) * self.spread + self.mean
            is_pair = entries.folds[_predicted(entries, fold)] == PAIR
            result[f"held{fold.number}"] = best[~is_pair]
            result["pairs"] = result.get("pairs", 0) + best[is_pair] / len(self.folds)
        yield cells.pack("result", number, **result)

    def conclude(self, outcome: None) -> Iterator[pa.RecordBatch]:
        yield from ()

    def _rank(self, penalty: float | None) -> int:
        return 0 if penalty is None else self.rank


def _predicted(entries: Entries, fold: Fold) -> np.ndarray:
    return (entries.folds == fold.number) | (entries.folds == PAIR)


class _Learner:
    """One model's shared parameters. The rate halves when the objective rises, and grows while it falls."""

    def __init__(self, problem: Factorisation, variant: Variant, fold: Fold) -> None:
        self._parts, self._steps = problem.parts, problem.steps
        items, terms = problem.parts.shape
        penalties = {
            "terms": (terms, ITEM_PENALTIES),
            "factors": (terms, [variant.factors] * problem._rank(variant.factors)),
            "second": (items, [variant.second] * problem._rank(variant.second)),
            "periods": (PERIODS, [PERIOD_PENALTY]),
        }
        self._penalties = {name: np.array(values, np.float32) for name, (_, values) in penalties.items()}
        self._state = {name: np.zeros((3, rows, len(values)), np.float32) for name, (rows, values) in penalties.items()}
        seeds = seeding.uniform(np.arange(terms), fold.seed + fold.number, self._state["factors"].shape[2])
        self._state["factors"][0] = 0.1 * seeds
        self._rate, self._step, self._objective = FIRST_RATE, 1, np.inf
        self._best, self._last_gain, self._keep, self._stopped = np.inf, 0, False, False

    def order(self) -> Order:
        if self._stopped:
            return Order(None, 0, self._step, self._keep)
        terms, factors, second, periods = (state[0] for state in self._state.values())
        shared = Shared(self._parts @ terms, self._parts @ factors, second.copy(), periods[:, 0].copy())
        return Order(shared, self._rate, self._step, self._keep)

    def learn(self, gradient: dict[str, Any]) -> None:
        self._keep = False
        if self._stopped:
            return
        objective, held = gradient["errors"]
        for name, state in self._state.items():
            slope = self._parts.T @ gradient[name] if name in ("terms", "factors") else gradient[name]
            objective += descent.adam(
                state, slope.reshape(state.shape[1:]), self._penalties[name], self._rate, self._step
            )
        self._rate = self._rate / 2 if objective > self._objective * 1.0001 else min(self._rate * 1.05, FIRST_RATE)
        self._last_gain = self._step if held < self._best * (1 - WORTHWHILE) else self._last_gain
        self._keep, self._best, self._objective = held <= self._best, min(held, self._best), objective
        self._stopped = self._step >= min(self._steps, max(WARM_UP, self._last_gain + PATIENCE))
        self._step += 1
