"""Every user's best unheard items, by any model, under the rules that all lists obey."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.blocks import cells
from tastegraph.blocks.files import coded
from tastegraph.blocks.hashing import LAST_KEY, block_with
from tastegraph.blocks.listing import id_lists, in_id_order
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.tasks import Stage, Task, each_cell, of_kind
from tastegraph.kernels.jit import every
from tastegraph.kernels.lists import Lists, Rules, empty_lists, fill_with_popular, listed, remove_blocked_reasons
from tastegraph.kernels.sparse import Rows, cut
from tastegraph.models.eligibility import get_blocked_mask

PLACES_AT_ONCE = 1_000_000

Ranker = Callable[[int, slice, Rows, Lists], None]
"""Fills the lists of some users, given their block, their rows in it, and their history."""


@dataclass(frozen=True)
class Ranking:
    """What a model sends to the tasks that make lists, and how a task starts ranking."""

    start: Callable[[Task, Rules], Ranker]
    by_user_block: Sequence[DataFrame] = ()
    to_all: Sequence[DataFrame] = ()
    needs_everyone: bool = False
    """Whether each task gets all users' blocks."""
    shares_work: bool = False
    """Whether a user's lists under several rules cost less from one pass."""


class Model(Protocol):
    @property
    def matrix(self) -> Matrix: ...

    def ranking(self) -> Ranking: ...


def list_rules(matrix: Matrix, items: DataFrame | None, blocked: DataFrame | None, per_artist: int) -> Rules:
    """Lists hold played items that are not blocked, and at most `per_artist` by one of the artists in `items`."""
    is_blocked = get_blocked_mask(matrix, blocked)
    artists = matrix.groups(items if per_artist else None, "artist")
    return Rules((matrix.listeners > 0) & ~is_blocked, artists, per_artist, is_blocked)


def in_the_head(listeners: np.ndarray, share: float) -> np.ndarray:
    """The fewest items, from the most popular down, that hold `share` of all user–item pairs."""
    return np.cumsum(listeners) - listeners < share * listeners.sum()


def top(model: Model, rules: Rules, length: int, reasons: int) -> DataFrame:
    """(user, item, rank, score, because). Popular items, with a score of 0, fill what the model leaves empty."""
    matrix, shared = model.matrix, model.matrix.shared

    def emit(name: str, ids: pa.Array, keys: np.ndarray, lists: Lists) -> pa.RecordBatch:
        return _as_rows(ids, lists, shared.value[0])

    return _each_list(matrix, {"": (model.ranking(), rules)}, (length, reasons), emit, _schema(matrix), LAST_KEY)


def tops(model: Model, rules: Mapping[str, Rules], length: int, reasons: int) -> dict[str, DataFrame]:
    """As `top` under each of several rules, from one pass over the users."""
    matrix, shared, ranking = model.matrix, model.matrix.shared, model.ranking()

    def emit(name: str, ids: pa.Array, keys: np.ndarray, lists: Lists) -> pa.RecordBatch:
        return cells.pack(name, 0, ids=ids, **lists._asdict())

    def rows(block: int, cell: dict[str, Any]) -> Iterator[pa.RecordBatch]:
        yield _as_rows(cell["ids"], Lists(*(cell[name] for name in Lists._fields)), shared.value[0])

    wanted = {name: (ranking, own) for name, own in rules.items()}
    made = matrix.keep(_each_list(matrix, wanted, (length, reasons), emit, cells.SCHEMA, LAST_KEY))
    return {name: each_cell(of_kind(made, name), rows, _schema(matrix)) for name in rules}


def _schema(matrix: Matrix) -> str:
    item = matrix.item_type
    return f"user {matrix.user_type}, item {item}, rank int, score double, because array<{item}>"


def sampled_lists(matrix: Matrix, rankings: Mapping[str, Ranking], rules: Rules, length: int, last: int) -> DataFrame:
    """Cells of each name's kind, with the `keys` and listed `items` of the users whose hash is at most `last`.

    The rankings must need the same cells.
    """

    def emit(name: str, ids: pa.Array, keys: np.ndarray, lists: Lists) -> pa.RecordBatch:
        return cells.pack(name, 0, keys=keys, items=listed(lists))

    wanted = {name: (ranking, rules) for name, ranking in rankings.items()}
    return _each_list(matrix, wanted, (length, 0), emit, cells.SCHEMA, last)


def _each_list(
    matrix: Matrix,
    wanted: Mapping[str, tuple[Ranking, Rules]],
    shape: tuple[int, int],
    emit: Callable[[str, pa.Array, np.ndarray, Lists], pa.RecordBatch],
    schema: str,
    last: int,
) -> DataFrame:
    needs, starts = next(iter(wanted.values()))[0], {name: ranking.start for name, (ranking, _) in wanted.items()}
    shared = matrix.spark.sparkContext.broadcast({name: rules for name, (_, rules) in wanted.items()})
    blocks = block_with(last, matrix.users.blocks) + 1
    stage = Stage.for_cores(matrix.spark, blocks, matrix.memory)
    firsts, items = stage.first_blocks(blocks), matrix.items.size
    length, reason_count = shape
    # Spare reasons take the place of those that turn out to be blocked.
    spare_count = min(reason_count, max(int(rules.blocked.sum()) for _, rules in wanted.values()))

    def work(task: Task) -> Iterator[pa.RecordBatch]:
        own = [block for block in task.blocks("users") if firsts[task.number] <= block < firsts[task.number + 1]]
        rules, step = shared.value, PLACES_AT_ONCE // length
        rankers = {name: start(task, rules[name]) for name, start in starts.items()} if own else {}
        popular, zeros = {name: allowed_items(rules[name]) for name in rankers}, np.zeros(items)
        for block in own:
            cell = task.cell("users", block)
            rows, height = cells.rows_of(cell), int(np.searchsorted(cell["keys"], np.uint64(last), "right"))
            for start, stop in pairwise(every(step, height)):
                some, history = slice(start, stop), cut(rows, start, stop)
                for name, ranker in rankers.items():
                    lists = empty_lists(history.height, length, reason_count + spare_count)
                    ranker(block, some, history, lists)
                    fill_with_popular(lists, history, rules[name], popular[name], zeros)
                    if spare_count:
                        lists = remove_blocked_reasons(lists, rules[name].blocked, reason_count)
                    yield emit(name, cell["ids"][some], cell["keys"][some], lists)

    users = matrix.blocks(matrix.users)
    by_block = [*needs.by_user_block, *([] if needs.needs_everyone else [users])]
    own = [stage.by_block(rows.where(F.col("block") < blocks), blocks) for rows in by_block]
    return stage.run(work, schema, *own, *map(stage.to_all, [*needs.to_all, *[users] * needs.needs_everyone]))


def allowed_items(rules: Rules) -> np.ndarray:
    """By falling popularity."""
    return np.flatnonzero(rules.allowed).astype(np.int32)


def _as_rows(users: pa.Array, lists: Lists, item_ids: pa.Array) -> pa.RecordBatch:
    (user, place), length = in_id_order(users, lists.sizes), lists.items.shape[1]
    at = user * length + place
    because = lists.because.reshape(len(users) * length, lists.because.shape[2]).take(at, axis=0)
    return pa.record_batch(
        {
            "user": coded(users, user),
            "item": coded(item_ids, lists.items.take(at)),
            "rank": (place + 1).astype(np.int32),
            "score": lists.scores.take(at),
            "because": id_lists(because, item_ids),
        }
    )
