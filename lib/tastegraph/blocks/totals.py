"""Adding up listens into the tables `plays` and `daily_plays`, on the way to the Matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from tastegraph.blocks.files import Batches
from tastegraph.blocks.grouping import PAIRS, Group, Groups
from tastegraph.errors import TOO_MANY_PLAYS, UserError
from tastegraph.kernels.sparse import order_by
from tastegraph.settings import Memory

DAYS, TIME = "days", pa.timestamp("us", "UTC")
ADDED_BY = {"plays": "sum", "first_time": "min", "last_time": "max"}
ROWS_AT_ONCE = 500_000


def totals(listens: DataFrame, memory: Memory, about: int | None = None) -> Groups:
    """From rows of (user, item, plays), perhaps with a `time`. Pairs with times also get the `day` of their first.

    Rows of one pair with the same non-null `event` are one play, and count once.
    """
    budget = memory.task_mb * 2**20 / 4
    sort_column = "time" if "event" in listens.columns else None
    return Groups.of(listens, memory, about, lambda batches: _added_up(batches, budget), sort_column)


def total_plays(groups: Groups) -> DataFrame:
    return _table(groups, PAIRS, plays="bigint", first_time="timestamp", last_time="timestamp")


def daily_plays(groups: Groups) -> DataFrame:
    return _table(groups, DAYS, day="date", plays="bigint")


def _table(groups: Groups, kind: str, **values: str) -> DataFrame:
    """The rows with plays. They are in order of user id, which lets a look-up skip row groups."""
    types = {"user": groups.types["user"], "item": groups.types["item"], **values}

    def work(group: Group) -> Iterator[pa.RecordBatch]:
        place = pc.rank(group.ids).to_numpy().astype(np.int32) - 1
        order = order_by(place[group.column("user")], len(place))
        order = order if group.column("plays").all() else order[group.column("plays")[order] > 0]
        for start in range(0, len(order), ROWS_AT_ONCE):
            rows = group.with_ids(group.rows.take(order[start : start + ROWS_AT_ONCE]))
            columns = {name: rows[name] if name in rows.column_names else pa.nulls(len(rows), TIME) for name in types}
            yield from pa.table(columns).to_batches()

    return groups.each(kind, work, ", ".join(f"{name} {kind}" for name, kind in types.items()))


def _added_up(batches: Batches, budget: float) -> dict[str, Group]:
    """Rows are added up whenever they pass the budget, so that one user's endless repeats take no memory."""
    held, size, duplicate_count = [], 0, 0
    for batch in batches:
        held.append(_with_times(batch))
        size += batch.nbytes
        if size > budget:
            group = _by_day(_drop_duplicate_events(Group.of(held), is_last=False))
            duplicate_count += group.duplicate_count
            rows = group.with_ids(group.rows).append_column(
                "key", pa.array(group.keys.view(np.int64)[group.column("user")])
            )
            held, size = rows.select(held[0].column_names).cast(held[0].schema).to_batches(), 0
            budget = max(budget, rows.nbytes)
    days = _by_day(_drop_duplicate_events(Group.of(held), is_last=True))
    days = replace(days, duplicate_count=days.duplicate_count + duplicate_count)
    if "day" not in days.rows.column_names:
        return {PAIRS: days}
    pairs = _merged(days.rows.drop_columns("day"), ["user", "item"])
    pairs = pairs.append_column("day", _day(pairs["first_time"]).cast(pa.int32()))
    dated = days.rows.select(["user", "item", "day", "plays"]).drop_null()
    return {PAIRS: replace(days, rows=pairs), DAYS: replace(days, rows=dated)}


def _drop_duplicate_events(group: Group, is_last: bool) -> Group:
    """Keep one row for each event, with its largest count, and then clear `event` so that the rows can be added up.

    Rows arrive in order of time. So only the events at the latest time can still be repeated, and they keep `event`.
    """
    rows = group.rows
    if "event" not in rows.column_names:
        return group
    events = rows.filter(rows["event"].is_valid()) if rows["event"].null_count else rows
    pairs = events["user"].to_numpy().astype(np.uint64) << 32 | events["item"].to_numpy().astype(np.uint64)
    hashes = np.sort(pairs * np.uint64(0x9E3779B97F4A7C15) + events["event"].to_numpy().view(np.uint64))
    if (hashes[1:] == hashes[:-1]).any():
        keys = [name for name in rows.column_names if name != "plays"]
        distinct_events = events.group_by(keys, use_threads=False).aggregate([("plays", "max")])
        distinct_events = distinct_events.rename_columns({"plays_max": "plays"}).select(rows.column_names)
        rows = pa.concat_tables([rows.filter(rows["event"].is_null()), distinct_events.cast(rows.schema)])
    event_index = rows.column_names.index("event")
    if is_last:
        rows = rows.remove_column(event_index)
    else:
        is_latest = pc.equal(rows["last_time"], pc.max(rows["last_time"]))
        rows = rows.set_column(event_index, "event", pc.if_else(is_latest, rows["event"], None))
    return replace(group, rows=rows, duplicate_count=len(group.rows) - len(rows))


def _with_times(batch: pa.RecordBatch) -> pa.RecordBatch:
    if "time" not in batch.column_names:
        return batch
    columns = {name: batch[name] for name in batch.column_names}
    time = columns.pop("time").cast(TIME)
    return pa.record_batch({**columns, "first_time": time, "last_time": time, "day": _day(time)})


def _day(time: pa.Array) -> pa.Array:
    return time.cast(pa.timestamp("us")).cast(pa.date32())


def _by_day(group: Group) -> Group:
    if group.column("plays").sum(dtype=np.float64) >= 2**63:
        raise UserError(TOO_MANY_PLAYS)
    return replace(group, rows=_merged(group.rows, [name for name in group.rows.column_names if name not in ADDED_BY]))


def _merged(rows: pa.Table, keys: Sequence[str]) -> pa.Table:
    pairs = np.sort(rows["user"].to_numpy().astype(np.int64) << 32 | rows["item"].to_numpy())
    if (pairs[1:] != pairs[:-1]).all():
        return rows
    added = [(name, how) for name, how in ADDED_BY.items() if name in rows.column_names]
    merged = rows.group_by(keys, use_threads=False).aggregate(added)
    return merged.rename_columns({f"{name}_{how}": name for name, how in added})
