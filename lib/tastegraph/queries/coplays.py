"""Exact answers about items that are played together, whatever the stored lists hold."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph import ids
from tastegraph.kernels import measures
from tastegraph.queries.catalogue import Catalogue, Item
from tastegraph.queries.published import Published

MEASURES = ("coplays", "joint", "confidence", "lift", "llr")


def pair(published: Published, item: Item, other: Item) -> dict[str, Any]:
    """The measures of `other` given `item`. A ratio over an item that nobody plays is None."""
    rows = _plays_of(published, item, other)
    fans, others = (
        rows["user"].filter(pc.equal(rows["item"], pa.scalar(one["item"], rows["item"].type))) for one in (item, other)
    )
    both = pc.sum(pc.is_in(fans, others.combine_chunks())).as_py() or 0
    shared, first, second = np.array([[both], [item["listeners"]], [other["listeners"]]])
    with np.errstate(invalid="ignore"):
        measured = measures.describe(shared, first, second, measures.xlogx_table(published.listeners))
    return {name: values.item() if np.isfinite(values[0]) else None for name, values in measured.items()}


def related(
    published: Published, catalogue: Catalogue, item: Item, by: str, min_coplays: int, top: int, artist: str | None
) -> list[dict[str, Any]]:
    """An item's neighbours in the order of the table `associations`, less those by `artist`."""
    stored = published.get_job_settings("associations") if published.has("associations") else None
    if stored and stored["by"] == by and stored["min_coplays"] <= min_coplays:
        listed = published.rows("associations", "item", item["item"]).sort_by("rank")
        found = _named(published.remove_blocked_rows(listed, "other"), catalogue, min_coplays, artist)
        if len(found) >= top or len(listed) < stored["top"]:
            return found[:top]
    return _named(_counted(published, catalogue, item, by, min_coplays, artist)[:top], catalogue, min_coplays, artist)


def _named(rows: pa.Table, catalogue: Catalogue, min_coplays: int, artist: str | None) -> list[dict[str, Any]]:
    pairs = zip(catalogue.describe(rows["other"].to_pylist()), rows.select(MEASURES).to_pylist(), strict=True)
    kept = [
        item | row for item, row in pairs if row["coplays"] >= min_coplays and (not artist or item["artist"] != artist)
    ]
    return [{"rank": rank, **row} for rank, row in enumerate(kept, 1)]


def _plays_of(published: Published, *items: Item) -> pa.Table:
    wanted = pa.array([item["item"] for item in items], published.dataset("plays").schema.field("item").type)
    return published.read_table("plays", ["user", "item"], pc.field("item").isin(wanted))


def _counted(
    published: Published, catalogue: Catalogue, item: Item, by: str, min_coplays: int, artist: str | None
) -> pa.Table:
    """Every neighbour, from a scan of the plays."""
    fans = _plays_of(published, item)["user"].combine_chunks()
    theirs = published.read_table("plays", ["item"], pc.field("user").isin(fans))
    counts = theirs.group_by("item").aggregate([([], "count_all")]).join(catalogue.table, "item", join_type="inner")
    counts = published.remove_blocked_rows(counts, "item")
    both, listeners = counts["count_all"].to_numpy(), counts["listeners"].to_numpy()
    users = published.listeners
    measured = measures.describe(both, np.full(len(both), item["listeners"]), listeners, measures.xlogx_table(users))
    keep = pc.not_equal(counts["item"], pa.scalar(item["item"], counts["item"].type)).to_numpy() & (both >= min_coplays)
    if artist:
        keep &= pc.not_equal(counts["artist"], artist).fill_null(True).to_numpy()
    if by == "llr":
        keep &= both * users > item["listeners"] * listeners
    order = ids.order(counts["item"], -measured[by], -both, listeners)
    return pa.table({"other": counts["item"], **measured}).take(order[keep[order]])
