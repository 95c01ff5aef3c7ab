"""Friendships as cells, and the feeds that come from them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.blocks import cells
from tastegraph.blocks.hashing import block_of, key_of
from tastegraph.blocks.listing import in_id_order
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.tasks import Batches, Stage, Task
from tastegraph.kernels import feed
from tastegraph.kernels.sparse import Rows, compress


def link_cells(friends: DataFrame, blocks: int) -> DataFrame:
    """Cells of kind `links` for the users' blocks, with the users' `ids`, and both ends' hashes in `keys`."""

    def pack(batches: Batches) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            block, keys = batch["block"].to_numpy(), np.stack([batch["key"], batch["friend"]], axis=1).view(np.uint64)
            for number in np.unique(block).tolist():
                yield cells.pack("links", number, keys=keys[block == number], ids=batch["user"].filter(block == number))

    keyed = friends.select("user", key_of(F.col("user")).alias("key"), key_of(F.col("friend")).alias("friend"))
    return keyed.withColumn("block", block_of(F.col("key"), blocks)).mapInArrow(pack, cells.SCHEMA)


def numbers_of(keys: np.ndarray, everyone: np.ndarray) -> np.ndarray:
    """The user number of each hash, or -1 for a user who is not in the matrix."""
    numbers = np.searchsorted(everyone, keys).clip(max=len(everyone) - 1)
    return np.where(everyone[numbers] == keys, numbers, -1).astype(np.int32)


def friends_by_user(task: Task, everyone: np.ndarray) -> Rows | None:
    """A task's links between the users with these hashes, in order of both ends. None if it has no such link."""
    if not task.blocks("links"):
        return None
    links = numbers_of(task.stacked("links", "keys"), everyone)
    user, friend = links[np.lexsort((links[:, 1], links[:, 0]))].T
    rows = as_rows(user, friend, len(everyone))
    return rows if len(rows.indices) else None


def as_rows(row: np.ndarray, friend: np.ndarray, height: int) -> Rows:
    known = (row >= 0) & (row < height) & (friend >= 0)
    return compress(row[known].astype(np.int32), friend[known], np.ones(known.sum(), np.float32), height)


def friends_feeds(matrix: Matrix, friends: DataFrame, genres: feed.Genres, top: int) -> DataFrame:
    """(user, item, rank, friends, affinity, time). The matrix has times if it has the detail `day`."""
    blocks, catalogue, shared = matrix.users.blocks, matrix.shared, matrix.spark.sparkContext.broadcast(genres)
    stage = Stage.for_cores(matrix.spark, blocks, matrix.memory)

    def work(task: Task) -> Iterator[pa.RecordBatch]:
        plays, everyone, times = task.rows("users"), task.stacked("users", "keys"), _times(task)
        for block in task.blocks("links"):
            links = list(task.each("links", block))
            ids, keys = (
                pa.concat_arrays([cell["ids"] for cell in links]),
                np.concatenate([cell["keys"] for cell in links]),
            )
            users = pc.unique(ids)
            row, numbers = pc.index_in(ids, users).to_numpy(), numbers_of(keys, everyone)
            own = np.empty(len(users), np.int32)
            own[row] = numbers[:, 0]
            found = feed.feeds(
                plays, times, shared.value, own, as_rows(row, numbers[:, 1], len(users)), top, task.threads
            )
            yield _as_batch(users, found, catalogue.value[0])

    user, item = dict(friends.dtypes)["user"], matrix.item_type
    schema = f"user {user}, item {item}, rank int, friends bigint, affinity double, time timestamp"
    return stage.run(
        work, schema, stage.to_all(matrix.blocks(matrix.users)), stage.by_block(link_cells(friends, blocks), blocks)
    )


def _times(task: Task) -> np.ndarray:
    """The start of each entry's UTC day in seconds since 1970, or nothing."""
    timed = [cell for cell in task.each("users") if "day" in cell]
    times, done = task.allocate((sum(len(cell["day"]) for cell in timed),), np.float64), 0
    for cell in timed:
        times[done : done + len(cell["day"])] = cell["day"].astype(np.float64) * 86_400
        done += len(cell["day"])
    return times


def _as_batch(users: pa.Array, found: feed.Feeds, item_ids: pa.Array) -> pa.RecordBatch:
    user, place = in_id_order(users, found.best.sizes)
    affinity, time = found.affinities[user, place], found.best.scores[user, place]
    return pa.record_batch(
        {
            "user": users.take(user),
            "item": item_ids.take(found.items[user, place]),
            "rank": (place + 1).astype(np.int32),
            "friends": found.friends[user, place],
            "affinity": pa.array(affinity, mask=np.isnan(affinity)),
            "time": pa.array(time.astype(np.int64) * 1_000_000, pa.timestamp("us", "UTC"), mask=time == feed.NEVER),
        }
    )
