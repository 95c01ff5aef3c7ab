"""What the page shows, aggregated in Spark so that its size does not depend on the log's. It holds no user's id."""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from tastegraph.blocks import cells
from tastegraph.blocks.matrix import Matrix
from tastegraph.blocks.selfjoin import neighbour_cells
from tastegraph.blocks.tasks import of_kind
from tastegraph.concurrency import at_once
from tastegraph.kernels import measures
from tastegraph.kernels.sparse import offsets
from tastegraph.models.eligibility import get_blocked_mask

ORDERS = ("coplays", "lift", "llr")
SEARCHED, NEIGHBOURS, MIN_COPLAYS, GENRES, BINS_A_DECADE, LONGEST_NAME = 500, 10, 3, 15, 4, 120
Facts = dict[str, Any]


def gather(table: Callable[[str], DataFrame | None], matrix: Matrix) -> Facts:
    """`table` gives each of the run's tables, or None."""
    catalogue, users = table("catalogue"), table("user_stats")
    assert catalogue is not None and users is not None
    played = catalogue.where(F.col("listeners") > 0)

    def rows(name: str, order: Callable[[DataFrame], DataFrame] = lambda rows: rows) -> list[Facts]:
        return [] if (found := table(name)) is None else order(found).toArrow().to_pylist()

    queries: dict[str, Callable[[], Any]] = {
        "distributions": lambda: _distributions(played, users),
        "most_plays": lambda: _top(played, "plays"),
        "most_listeners": lambda: _top(played, "listeners"),
        "neighbours": lambda: _neighbours(matrix, get_blocked_mask(matrix, table("blocked"))),
        "pairs": lambda: rows("top_pairs", lambda rows: rows.sort("rank").limit(10)),
        "genres": lambda: rows("genres", lambda rows: rows.sort(F.desc("plays"), "genre").limit(GENRES)),
        "spectrum": lambda: rows("svd_spectrum"),
        "coefficients": lambda: rows("square_coefficients"),
        "metrics": lambda: rows("metrics"),
    }
    facts = at_once(lambda name: queries[name](), queries, matrix.spark)
    return _named(facts, played, matrix)


def _distributions(items: DataFrame, users: DataFrame) -> dict[str, list[Facts]]:
    """For each of the four counts: bins of equal width on a log axis, with how many fall in each, and their sum."""
    parts = []
    for owner, rows, names in (("item", items, ("plays", "listeners")), ("user", users, ("plays", "items"))):
        counts = F.create_map(*(part for name in names for part in (F.lit(f"{name} per {owner}"), F.col(name))))
        parts.append(rows.select(F.explode(counts)))
    place = F.floor(F.log10("value") * BINS_A_DECADE + 1e-9).alias("bin")
    bins = (
        reduce(DataFrame.union, parts)
        .groupBy("key", place)
        .agg(F.count("*").alias("count"), F.sum("value").alias("sum"))
    )
    found = defaultdict(list)
    for row in sorted(bins.collect()):
        low, high = (int(np.ceil(10 ** (edge / BINS_A_DECADE) - 1e-6)) for edge in (row.bin, row.bin + 1))
        found[row.key].append({"low": low, "high": max(high, low + 1), "count": row["count"], "sum": row["sum"]})
    return dict(found)


def _top(items: DataFrame, column: str) -> list[Facts]:
    text = F.col("item").cast("string")
    best = items.sort(F.desc(column), F.octet_length(text), text).limit(10)
    return best.select("item", F.col(column).alias("count")).toArrow().to_pylist()


def _neighbours(matrix: Matrix, is_blocked: np.ndarray) -> dict[int, dict[str, list[list[Any]]]]:
    """For the most popular items, by number: each order's rows of (other, co-plays, lift, llr)."""
    parts = (
        of_kind(
            neighbour_cells(matrix, by, MIN_COPLAYS, NEIGHBOURS, head=SEARCHED, is_blocked=is_blocked), "neighbours"
        ).select(F.lit(by), "cell")
        for by in ORDERS
    )
    found: dict[int, dict[str, list[list[Any]]]] = defaultdict(dict)
    xlogx, listeners = measures.xlogx_table(matrix.listening_users), matrix.listeners
    for by, data in reduce(DataFrame.union, parts).collect():
        cell = cells.unpack(data)
        others, ends = cell["others"], offsets(cell["sizes"])
        measured = measures.describe(
            cell["coplays"], np.repeat(listeners[cell["items"]], cell["sizes"]), listeners[others], xlogx
        )
        columns = others, measured["coplays"], measured["lift"].round(2), measured["llr"].round(1)
        rows = [list(row) for row in zip(*(column.tolist() for column in columns), strict=True)]
        for item, start, stop in zip(cell["items"].tolist(), ends, ends[1:], strict=False):
            if listeners[item] and not is_blocked[item]:
                found[item][by] = rows[start:stop]
    return dict(sorted(found.items()))


def _named(facts: Facts, items: DataFrame, matrix: Matrix) -> Facts:
    """With names in place of items' ids and numbers."""
    lists = facts.pop("neighbours")
    numbers = sorted({*lists, *(row[0] for orders in lists.values() for rows in orders.values() for row in rows)})
    id_of = dict(zip(numbers, matrix.item_ids.take(pa.array(numbers, pa.int64())).to_pylist(), strict=True))
    rows = [*facts["most_plays"], *facts["most_listeners"], *facts["pairs"]]
    wanted = {*id_of.values(), *(row[key] for row in rows for key in ("item", "other") if key in row)}
    chosen = matrix.small_table(pa.table({"item": pa.array(list(wanted), matrix.item_ids.type)}))
    titled = items.join(F.broadcast(chosen), "item", "left_semi").select("item", F.concat_ws(" - ", "artist", "name"))
    names = {item: name[:LONGEST_NAME] for item, name in titled.collect()}
    for row in rows:
        row.update({key: names[row[key]] for key in ("item", "other") if key in row})
    searched = [[item, int(matrix.listeners[item]), [orders[by] for by in ORDERS]] for item, orders in lists.items()]
    return {**facts, "search": {"names": {number: names[item] for number, item in id_of.items()}, "items": searched}}
