"""Alternating updates of item and user factors, in one task or in a Spark stage for each half of a sweep."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame

from tastegraph.blocks import cells, relay
from tastegraph.blocks.matrix import Matrix, Side
from tastegraph.blocks.relay import Station
from tastegraph.blocks.tasks import Task, in_one_task, of_kind
from tastegraph.kernels.jit import in_pieces
from tastegraph.kernels.lanes import aligned
from tastegraph.kernels.sparse import Rows, rows_reaching, without_zeros

FACTORS = {"users": "user_factors", "items": "item_factors"}
"""The kinds of the cells that hold a block's `factors`, whether each row is `played`, and users' `ids`."""
HALVES_A_CHECKPOINT = 7
"""Shuffle files and lineage grow between checkpoints."""
Allocate = Callable[[tuple[int, ...]], np.ndarray]


class Solver(Protocol):
    """The arithmetic of a factorisation. Both schedules call the same methods on the same blocks."""

    @property
    def rank(self) -> int: ...

    def seed(self, keys: np.ndarray) -> np.ndarray:
        """Users' first factors, from the hashes of their ids."""

    def weigh(self, plays: np.ndarray) -> np.ndarray:
        """The values that `update` gets in place of plays."""

    def summarise(self, factors: np.ndarray) -> np.ndarray:
        """What the other side needs from all of a block's factors. Blocks' summaries are added up."""

    def prepare(self, factors: np.ndarray, summary: np.ndarray, allocate: Allocate, threads: int) -> Any:
        """The other side as `update` wants it."""

    def update(self, rows: Rows, factors: np.ndarray, other: Any, last: bool, threads: int) -> np.ndarray:
        """A block's new factors."""


def alternate(matrix: Matrix, solver: Solver, sweeps: int) -> DataFrame:
    """Cells of factors after `sweeps` updates of the items and then the users."""
    needed = 16 * matrix.entries + (8 * solver.rank + 64) * (matrix.users.size + matrix.items.size)
    if matrix.fits_one_task(needed):
        return _in_one_task(matrix, solver, sweeps)
    return _in_stages(matrix, solver, sweeps)


def _opened(cell: dict[str, Any], solver: Solver) -> tuple[Rows, dict[str, Any]]:
    """A block's weighted plays, and the labels that go with its factors. Neither keeps the cell in memory."""
    rows = without_zeros(cells.rows_of(cell))
    ids = {"ids": pa.concat_arrays([cell["ids"]])} if "ids" in cell else {}
    return rows._replace(values=solver.weigh(rows.values)), {"played": np.diff(rows.indptr) > 0, **ids}


def _seeded(cell: dict[str, Any], played: np.ndarray, solver: Solver) -> np.ndarray:
    return solver.seed(cell["keys"]) * played[:, None]


def _summary(solver: Solver, factors: np.ndarray, side: Side, threads: int) -> np.ndarray:
    cuts = np.unique(side.bounds).tolist()
    return np.sum(in_pieces(lambda low, high: solver.summarise(factors[low:high]), cuts, threads), axis=0)


def _in_one_task(matrix: Matrix, solver: Solver, sweeps: int) -> DataFrame:
    users, items = matrix.users, matrix.items

    def work(task: Task) -> Iterator[pa.RecordBatch]:
        factors = {side.name: np.zeros((side.size, solver.rank), np.float32) for side in (users, items)}
        room = cache(aligned)
        blocks: dict[str, list[tuple[int, Rows, np.ndarray, dict[str, Any]]]] = {"users": [], "items": []}
        for side in (users, items):
            for block in task.blocks(side.name):
                cell, own = task.take(side.name, block), factors[side.name][side.bounds[block] : side.bounds[block + 1]]
                rows, labels = _opened(cell, solver)
                blocks[side.name].append((block, rows, own, labels))
                if side is users:
                    own[:] = _seeded(cell, labels["played"], solver)
        for half, (side, other) in enumerate([(items, users), (users, items)] * sweeps, 1):
            summary = _summary(solver, factors[other.name], other, task.threads)
            prepared = solver.prepare(factors[other.name], summary, room, task.threads)
            for _, rows, own, _ in blocks[side.name]:
                own[:] = solver.update(rows, own, prepared, half == 2 * sweeps, task.threads)
        for name, kind in FACTORS.items():
            yield from (cells.pack(kind, block, factors=own, **labels) for block, _, own, labels in blocks[name])

    return in_one_task(work, of_kind(matrix.cells, "users", "items"), matrix.memory)


def _in_stages(matrix: Matrix, solver: Solver, sweeps: int) -> DataFrame:
    users, items, kept = matrix.users, matrix.items, None
    stations = {side.name: Station.of(matrix, side, partial(_weighed, solver, side.name)) for side in (users, items)}

    def run(side: Side, other: Side, delivered: RDD | None, last: bool) -> RDD:
        destinations = stations[other.name].stage.first_blocks(other.blocks)
        return stations[side.name].run(_HalfSweep(solver, side, other, destinations, last), delivered)

    made = run(users, items, None, last=False)
    for half, (side, other) in enumerate([(items, users), (users, items)] * sweeps, 1):
        delivered = stations[side.name].deliver(made)
        if half % HALVES_A_CHECKPOINT == 0:
            kept = relay.checkpoint(matrix.keep(delivered), kept)
        made = run(side, other, delivered, last=half == 2 * sweeps)
    return relay.as_table(made, matrix.spark)


def _weighed(solver: Solver, kind: str, block: int, cell: dict[str, Any]) -> pa.RecordBatch:
    """A block as every sweep wants it, so that it is opened once."""
    rows, labels = _opened(cell, solver)
    return cells.pack(kind, block, **rows._asdict(), **labels, **({"keys": cell["keys"]} if "keys" in cell else {}))


@dataclass(frozen=True)
class _HalfSweep:
    """A task updates its blocks of one side, or seeds them at first, and sends the other side's tasks what they need.

    One of those gets a block's factors whole, and hands them back for the next sweep to start from.
    """

    solver: Solver
    side: Side
    other: Side
    destinations: np.ndarray
    last: bool

    def __call__(self, task: Task) -> Iterator[pa.RecordBatch]:
        solver, kind, seeding = self.solver, FACTORS[self.side.name], not task.blocks("summary")
        for cell in task.each("needed"):
            if "played" in cell:
                whole = {name: array for name, array in cell.items() if name != "numbers"}
                block = np.searchsorted(self.other.bounds, cell["numbers"][0], "right") - 1
                yield cells.pack(FACTORS[self.other.name], block, **whole)
        places, prepared = (np.empty(0), None) if seeding else _received(task, solver, self.other)
        for block in task.blocks(self.side.name):
            cell = task.take(self.side.name, block)
            rows, labels = cells.rows_of(cell), {name: cell[name] for name in ("played", "ids") if name in cell}
            if seeding:
                factors = _seeded(cell, labels["played"], solver)
            else:
                known = block in task.blocks(kind)
                start = task.take(kind, block)["factors"] if known else np.zeros((rows.height, solver.rank), np.float32)
                local = rows._replace(indices=places.take(rows.indices))
                factors = solver.update(local, start, prepared, self.last, task.threads)
            if self.last:
                yield cells.pack(kind, block, factors=factors, **labels)
            else:
                yield from self._sent(block, rows, factors, labels["played"])

    def _sent(self, block: int, rows: Rows, factors: np.ndarray, played: np.ndarray) -> Iterator[pa.RecordBatch]:
        summary, first = self.solver.summarise(factors), np.int32(self.side.bounds[block])
        wanted = rows_reaching(rows, self.other.bounds[self.destinations])
        for number, (to, some) in enumerate(zip(self.destinations, wanted, strict=False)):
            yield cells.pack("summary", to, block, summary=summary)
            if number == block % len(wanted):
                numbers = first + np.arange(rows.height, dtype=np.int32)
                yield cells.pack("needed", to, block, numbers=numbers, factors=factors, played=played)
            else:
                yield cells.pack("needed", to, block, numbers=first + some, factors=factors.take(some, axis=0))


def _received(task: Task, solver: Solver, other: Side) -> tuple[np.ndarray, Any]:
    """The place of each of the other side's rows among those that a task was sent, and these as `update` wants them."""
    places, numbers = task.allocate((other.size,), np.int32), task.stacked("needed", "numbers")
    places[numbers] = np.arange(len(numbers))
    summary = np.sum([cell["summary"] for cell in task.each("summary")], axis=0)
    return places, solver.prepare(task.stacked("needed", "factors"), summary, task.allocate, task.threads)
