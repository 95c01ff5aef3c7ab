"""Related items: co-plays, joint, confidence, lift and log-likelihood ratio."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from tastegraph.blocks.files import coded, decoded
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.selfjoin import neighbour_cells
from tastegraph.blocks.tasks import collect, each_cell, of_kind
from tastegraph.context import Context
from tastegraph.ingest.dataframes import require_columns
from tastegraph.kernels import measures
from tastegraph.kernels.neighbours import most_coplayed
from tastegraph.kernels.scoring import llrs
from tastegraph.kernels.sparse import places
from tastegraph.models.eligibility import get_blocked_mask
from tastegraph.settings import Settings

MEASURES = "rank int, coplays bigint, joint double, confidence double, lift double, llr double"


def associations(
    plays: DataFrame | Matrix, settings: Settings | None = None, blocked: DataFrame | None = None
) -> tuple[DataFrame, DataFrame]:
    """The tables `associations` and `top_pairs`, from (user, item, plays) rows. No `blocked` item is an `other`."""
    settings = settings or Settings()
    matrix, wanted = Matrix.of(plays, settings.memory), settings.associations
    is_blocked = None if blocked is None else get_blocked_mask(matrix, require_columns(blocked, "blocked", "item"))
    counted = matrix.keep(
        neighbour_cells(matrix, wanted.by, wanted.min_coplays, wanted.top, wanted.top_pairs, is_blocked=is_blocked)
    )
    shared, users = matrix.shared, matrix.listening_users

    def lists(block: int, cell: dict[str, Any]) -> Iterator[pa.RecordBatch]:
        sizes = cell["sizes"]
        rank = places(sizes) + 1
        yield _described(np.repeat(cell["items"], sizes), cell["others"], rank, cell["coplays"], shared.value, users)

    pairs = most_coplayed(np.concatenate([cell["pairs"] for cell in collect(counted, "pairs")]), wanted.top_pairs)
    top_pairs = _described(pairs[:, 0], pairs[:, 1], np.arange(len(pairs)) + 1, pairs[:, 2], shared.value, users)
    schema = f"item {matrix.item_type}, other {matrix.item_type}, {MEASURES}"
    return each_cell(of_kind(counted, "neighbours"), lists, schema), matrix.small_table(pa.table(decoded(top_pairs)))


_xlogx = lru_cache(maxsize=1)(measures.xlogx_table)


def _described(
    item: np.ndarray, other: np.ndarray, rank: np.ndarray, both: np.ndarray, items: Any, users: int
) -> pa.RecordBatch:
    ids, listeners = items
    measured = measures.describe(both, listeners.take(item), listeners.take(other), _xlogx(users), llrs)
    return pa.record_batch(
        {"item": coded(ids, item), "other": coded(ids, other), "rank": rank.astype(np.int32), **measured}
    )


def run(context: Context) -> None:
    neighbours, top_pairs = associations(context.matrix, context.settings, context.optional("blocked"))
    context.save(associations=neighbours, top_pairs=top_pairs)
