"""From pairs to the cells of a Matrix, with one shuffle of rows and no join.

Items are numbered on the driver, by popularity. Users are numbered in the order of their ids' hashes, and a block
is a range of hashes. So the numbering, and with it every sum, is the same at any block size.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph import ids
from tastegraph.blocks import cells
from tastegraph.blocks.files import convert_large_types
from tastegraph.blocks.grouping import PAIRS, Group, Groups
from tastegraph.blocks.hashing import block_with
from tastegraph.blocks.tasks import Stage, Task
from tastegraph.errors import TooLittleData, UserError
from tastegraph.kernels.sparse import (
    Rows,
    compress,
    cut,
    offsets,
    order_by,
    row_of_each,
    runs_within,
    select,
    stack,
    without_zeros,
)
from tastegraph.settings import Memory

MOST_ITEMS = 20_000_000
MOST_BLOCKS = 20_000
BYTES_A_PAIR, BYTES_AN_ITEM = 32, 256
"""A pair takes 8 bytes. The rest is room for what comes with its row: an id, a hash, factors."""


def matrix_cells(
    pairs: DataFrame,
    memory: Memory,
    items: DataFrame | None = None,
    details: Sequence[str] = (),
    by_item: bool = True,
    about: int | None = None,
) -> DataFrame:
    """`pairs` has distinct (user, item) rows with `plays`, where 0 means heard but not played.

    `items` may add items that nobody has played. Users' blocks hold the columns `details` too, as float32 for each
    entry. Without `by_item`, no blocks of items are made. `about` is roughly the number of pairs, if that is known.
    """
    values = (F.col(name).cast("float") for name in ("plays", *details))
    return cells_of(Groups.of(pairs.select("user", "item", *values), memory, about), memory, items, details, by_item)


def cells_of(
    groups: Groups, memory: Memory, unheard: DataFrame | None, details: Sequence[str] = (), by_item: bool = True
) -> DataFrame:
    """As `matrix_cells`, from pairs that are grouped already."""
    items, listeners = _numbered_items(groups, unheard)
    block_bytes, spark, ranges = memory.block_mb * 2**20, groups.cells.sparkSession, groups.ranges
    item_bounds = runs_within(listeners * BYTES_A_PAIR + BYTES_AN_ITEM, block_bytes)
    item_blocks, user_blocks = len(item_bounds) - 1, max(1, int(np.ceil(groups.entries * BYTES_A_PAIR / block_bytes)))
    if max(user_blocks, item_blocks) > MOST_BLOCKS:
        raise UserError(f"The matrix would have over {MOST_BLOCKS:,} blocks. Raise memory.block_mb.")
    stage, shared = Stage.for_blocks(spark, item_blocks, memory), spark.sparkContext.broadcast((items, listeners))
    destinations = stage.first_blocks(item_blocks)

    def cut_up(group: Group) -> Iterator[pa.RecordBatch]:
        for block, part, rows, more in _pieces(group, shared.value[0], user_blocks, ranges, details):
            yield cells.pack("users", block, part, **rows._asdict(), **more)
            sent = without_zeros(rows) if by_item else select(rows, np.zeros(len(rows.values), bool))
            yield from _fragments(part, sent, item_bounds[destinations], destinations)

    def join(task: Task) -> Iterator[pa.RecordBatch]:
        items, listeners = shared.value
        for block in task.blocks("users"):
            yield from _user_block(list(task.each("users", block)), block, user_blocks, details)
        low, high = destinations[task.number : task.number + 2]
        columns = _joined(list(task.each("fragment")), item_bounds[high] - item_bounds[low])
        for block, (start, stop) in enumerate(pairwise(item_bounds[low : high + 1]), low):
            if by_item:
                yield cells.pack(
                    "items", block, **cut(columns, start - item_bounds[low], stop - item_bounds[low])._asdict()
                )
            yield cells.pack("catalogue", block, ids=items[start:stop], listeners=listeners[start:stop])

    pieces, blocks = groups.each(PAIRS, cut_up, cells.SCHEMA), F.when(F.col("kind") == "users", user_blocks)
    return stage.run(join, cells.SCHEMA, stage.by_block(pieces, blocks.otherwise(item_blocks)))


def too_many_items(count: int) -> str | None:
    if count > MOST_ITEMS:
        return f"There are more items than the limit of {MOST_ITEMS:,}. Try --set input.level=artist."
    return None


def _numbered_items(groups: Groups, unheard: DataFrame | None) -> tuple[pa.Array, np.ndarray]:
    counts = groups.counts.select("item", "listeners")
    if unheard is not None:
        counts = counts.union(unheard.select("item", F.lit(0)))
        counts = counts.groupBy("item").agg(F.sum("listeners").alias("listeners"))
    table = convert_large_types(counts.limit(MOST_ITEMS + 1).toArrow())
    if refusal := too_many_items(len(table)):
        raise UserError(refusal)
    if table["item"].null_count:
        raise UserError("A matrix needs an item id on every row.")
    if not pc.sum(table["listeners"]).as_py():
        raise TooLittleData("there is no play to learn from")
    listeners = table["listeners"].to_numpy()
    order = ids.order(table["item"], -listeners)
    return table["item"].take(order).combine_chunks(), listeners[order]


def _pieces(
    group: Group, items: pa.Array, blocks: int, ranges: int, details: Sequence[str]
) -> Iterator[tuple[int, int, Rows, dict[str, Any]]]:
    """A group's part of each block: the block, a number that orders all parts, the rows, and their other arrays."""
    places = pc.index_in(items, group.items).fill_null(len(group.items)).to_numpy()
    numbers = np.empty(len(group.items) + 1, np.int32)
    numbers[places] = np.arange(len(items))
    user, item = group.column("user"), numbers[group.column("item")]
    order = order_by(user, len(group.ids))
    indptr, block = offsets(np.bincount(user)), block_with(group.keys, blocks)
    parts, starts = np.unique(block + block_with(group.keys, ranges), return_index=True)
    columns = {name: group.column(name).astype(np.float32) for name in ("plays", *details)}
    for part, (start, stop) in zip(parts.tolist(), pairwise([*starts.tolist(), len(block)]), strict=True):
        own, ends = order[indptr[start] : indptr[stop]], indptr[start : stop + 1] - indptr[start]
        own = own[np.argsort(row_of_each(ends).astype(np.int64) << 32 | item[own])]
        more = {"ids": group.ids[start:stop], "keys": group.keys[start:stop]}
        more |= {name: columns[name][own] for name in details}
        yield int(block[start]), part, Rows(ends, item[own], columns["plays"][own]), more


def _user_block(
    pieces: list[dict[str, Any]], block: int, blocks: int, details: Sequence[str]
) -> Iterator[pa.RecordBatch]:
    """The block's cell, and one with its size."""
    rows, users = (
        stack([cells.rows_of(piece) for piece in pieces]),
        pa.concat_arrays([piece["ids"] for piece in pieces]),
    )
    more = {name: np.concatenate([piece[name] for piece in pieces]) for name in ("keys", *details)}
    yield cells.pack("users", block, 0, **rows._asdict(), ids=users, **more)
    played = np.count_nonzero(np.diff(without_zeros(rows).indptr))
    size = np.array([block, rows.height, played, rows.indptr[-1], blocks, np.diff(rows.indptr).max()])
    log_plays = np.log1p(rows.values).sum(dtype=np.float64, keepdims=True)
    yield cells.pack("size", block, size=size, log_plays=log_plays, ids=users[:0])


def _fragments(part: int, rows: Rows, bounds: np.ndarray, destinations: np.ndarray) -> Iterator[pa.RecordBatch]:
    """Some users' plays, cut at the item numbers `bounds`. Empty fragments are sent too: they carry the height."""
    to = (np.searchsorted(bounds, rows.indices, "right") - 1).astype(np.int32)
    order, user, height = order_by(to, len(bounds) - 1), row_of_each(rows.indptr), np.array([rows.height])
    for number, (first, last) in enumerate(pairwise(offsets(np.bincount(to, minlength=len(bounds) - 1)))):
        chosen = order[first:last]
        arrays = {"user": user[chosen], "item": rows.indices[chosen] - np.int32(bounds[number])}
        yield cells.pack("fragment", destinations[number], part, values=rows.values[chosen], height=height, **arrays)


def _joined(fragments: list[dict[str, np.ndarray]], height: int) -> Rows:
    starts = offsets(np.array([fragment["height"][0] for fragment in fragments])).astype(np.int32)
    user = np.concatenate([fragment["user"] + start for fragment, start in zip(fragments, starts, strict=False)])
    item, values = (np.concatenate([fragment[name] for fragment in fragments]) for name in ("item", "values"))
    return compress(item, user, values, height)
