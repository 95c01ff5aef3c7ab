"""Similar listeners: every task gets all blocks, and searches for its own users."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.blocks import cells
from tastegraph.blocks.files import Batches, computed
from tastegraph.blocks.friends import as_rows, link_cells, numbers_of
from tastegraph.blocks.hashing import key_of
from tastegraph.blocks.listing import id_lists, in_id_order
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.tasks import Stage, Task, of_kind
from tastegraph.kernels import listeners
from tastegraph.kernels.heap import Heaps

USER_FLAGS = ("is_minor", "is_private")


def similar_listeners(
    matrix: Matrix,
    friends: DataFrame | None,
    restricted_users: DataFrame | None,
    is_blocked: np.ndarray,
    top: int,
    paths: int,
    shared: int,
) -> DataFrame:
    """(user, other, rank, similarity, shared) for each user's nearest listeners who are not their `friends`.

    `restricted_users` has (user, is_minor, is_private). `listeners.Restrictions` says what those and `is_blocked` do.
    """
    users, catalogue, count = matrix.users, matrix.shared, matrix.listening_users
    stage = Stage.for_cores(matrix.spark, users.blocks, matrix.memory)
    firsts = stage.first_blocks(users.blocks)

    def work(task: Task) -> Iterator[pa.RecordBatch]:
        plays, keys = listeners.everyone(task.rows("users"), task.rows("items"), count), task.stacked("users", "keys")
        ids = pa.chunked_array([cell["ids"] for cell in task.each("users")])
        ids = ids.cast(pa.large_string()) if ids.type == pa.string() else ids
        ids = ids.combine_chunks()
        links = numbers_of(task.stacked("links", "keys") if task.blocks("links") else np.empty((0, 2), np.uint64), keys)
        is_minor, is_private = (_build_user_mask(task, flag, keys) for flag in USER_FLAGS)
        restrictions = listeners.Restrictions(is_minor, is_private, is_blocked)
        for block in sorted(set(task.blocks("users")) & set(range(*firsts[task.number : task.number + 2]))):
            first, last = users.bounds[block : block + 2].tolist()
            known = as_rows(links[:, 0] - first, links[:, 1], last - first)
            best, items = listeners.nearest(plays, first, known, restrictions, top, paths, shared, task.threads)
            yield _as_rows(task.cell("users", block)["ids"], ids, best, items, catalogue.value[0])

    sent = [stage.to_all(of_kind(matrix.cells, "users", "items"))]
    if friends is not None:
        sent.append(stage.by_block(link_cells(friends, users.blocks), users.blocks))
    if restricted_users is not None:
        sent.append(stage.to_all(_pack_user_flags(restricted_users)))
    user, item = matrix.user_type, matrix.item_type
    return stage.run(work, f"user {user}, other {user}, rank int, similarity double, shared array<{item}>", *sent)


def _pack_user_flags(restricted_users: DataFrame) -> DataFrame:
    """Return cells whose kind is one of `USER_FLAGS`, with the hashes of the users who have that flag in `keys`."""

    def pack_batches(batches: Batches) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for flag in USER_FLAGS:
                yield cells.pack(flag, 0, keys=batch["key"].filter(batch[flag]).to_numpy().view(np.uint64))

    flags = restricted_users.select(key_of(F.col("user")).alias("key"), *USER_FLAGS)
    return computed(flags, pack_batches, cells.SCHEMA)


def _build_user_mask(task: Task, flag: str, user_hashes: np.ndarray) -> np.ndarray:
    return np.isin(user_hashes, task.stacked(flag, "keys")) if task.blocks(flag) else np.zeros(len(user_hashes), bool)


def _as_rows(own: pa.Array, everyone: pa.Array, best: Heaps, shared: np.ndarray, item_ids: pa.Array) -> pa.RecordBatch:
    user, place = in_id_order(own, best.sizes)
    return pa.record_batch(
        {
            "user": own.take(user),
            "other": everyone.take(-best.ties[user, place]).cast(own.type),
            "rank": (place + 1).astype(np.int32),
            "similarity": best.scores[user, place],
            "shared": id_lists(shared[user, place], item_ids),
        }
    )
