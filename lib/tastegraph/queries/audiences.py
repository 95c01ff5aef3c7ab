"""Answers for artists and advertisers. They read only the tables that are meant for outsiders."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tastegraph.errors import UserError
from tastegraph.kernels.metrics import Z
from tastegraph.queries.catalogue import Catalogue
from tastegraph.queries.names import folded
from tastegraph.queries.published import Published

Row = dict[str, Any]


def artist(published: Published, name: Any, top: int) -> Row:
    table, notes = published.read_table("artists"), list[str]()
    columns = {"item": table["artist"], "name": table["name"], "listeners": table["fans"]}
    what = f"artist with {published.get_job_settings('audiences')['min_people']} fans or more"
    known = Catalogue(pa.table({**columns, "artist": pa.nulls(len(table), pa.string())}), what)
    found = known.find(name, notes)

    def rows(table: str, order: str, count: int | None = top) -> list[Row]:
        if not published.has(table):
            return []
        return published.rows(table, "artist", found["item"]).sort_by(order).drop_columns("artist")[:count].to_pylist()

    others = rows("artist_fans", "rank")
    names = known.describe(row["other"] for row in others)
    return {
        "artist": found["item"],
        "name": found["name"],
        "fans": found["listeners"],
        "also_played": [row | {"name": other["name"]} for row, other in zip(others, names, strict=True)],
        "genres": rows("artist_genres", "rank"),
        "places": rows("artist_places", "rank"),
        "places_by_lift": rows("artist_places", "lift_rank"),
        "trend": [row | {"month": f"{row['month']:%Y-%m}"} for row in rows("artist_trends", "month", None)],
        "notes": notes,
    }


def reach(published: Published, wanted: Mapping[str, Sequence[str]], impressions: int | None, like: str | None) -> Row:
    """`wanted` has the values that each trait may take. A segment with a null there may hold such people too."""
    everyone, notes = published.read_table("segments").sort_by("segment").to_pylist(), []
    sure, possible = everyone, everyone
    for trait, values in wanted.items():
        labels = sorted({row[trait] for row in everyone} - {None})
        matching = {label for label in labels if _plain(label) in map(_plain, values)}
        for value in values:
            if _plain(value) not in map(_plain, labels):
                some = ", ".join(labels[:12]) + ", …" * (len(labels) > 12)
                notes.append(f"No segment has the {trait.replace('_', ' ')} {value!r} (found: {some or 'none'}).")
        sure = [row for row in sure if row[trait] in matching]
        possible = [row for row in possible if row[trait] is None or row[trait] in matching]
    answer = {"people": sum(row["people"] for row in sure), "at_most": sum(row["people"] for row in possible)}
    asked = impressions is not None or like is not None
    forecast = (
        _forecast(published, sure, impressions or answer["people"], like)
        if asked or published.has("ad_response")
        else None
    )
    return {**answer, "forecast": forecast, "segments": sure, "notes": notes}


def _plain(label: str) -> str:
    return folded(label).replace("-", "").replace(" ", "")


def _forecast(published: Published, segments: list[Row], impressions: int, like: str | None) -> Row | None:
    """Impressions are spread evenly over the people. A segment that no campaign reached has the overall rate."""
    cells = published.read_table("ad_response").sort_by([("campaign", "ascending"), ("segment", "ascending")])
    past = [cell for cell in cells.to_pylist() if like in (None, cell["campaign"])]
    if like is not None and not past:
        raise UserError(f"No campaign {like!r} has reached enough people in any segment.")
    if not past or not segments:
        return None
    by_segment = defaultdict(list)
    for cell in past:
        by_segment[cell["segment"]].append(cell)
    shares: dict[int | None, float] = defaultdict(float)
    for row in segments:
        shares[row["segment"] if row["segment"] in by_segment else None] += row["people"]
    weights = np.array(list(shares.values())) / sum(shares.values())
    rates, variances = np.array([_pooled(by_segment.get(segment, past)) for segment in shares]).T
    rate = float(weights @ rates)
    variance = weights**2 @ variances + rate * (1 - rate) / impressions
    margin = float(np.hypot(Z * np.sqrt(variance), rate * _between_campaigns(past, by_segment)))
    bounds = {"low": max(rate - margin, 0) * impressions, "high": min(rate + margin, 1) * impressions}
    return {"impressions": impressions, "rate": rate, "clicks": rate * impressions, **bounds}


def _pooled(cells: list[Row]) -> tuple[float, float]:
    """The cells' rate together, and its variance."""
    seen, clicks, low, high = np.array(
        [[cell[name] for cell in cells] for name in ("impressions", "clicks", "low", "high")]
    )
    return clicks.sum() / seen.sum(), np.sum((seen * (high - low) / (2 * Z)) ** 2) / seen.sum() ** 2


def _between_campaigns(past: list[Row], by_segment: Mapping[int, list[Row]]) -> float:
    """Half the 95% range of a new campaign's clicks over those that its segments predict, from past campaigns'."""
    from scipy.special import stdtrit

    rates, totals = {segment: _pooled(cells)[0] for segment, cells in by_segment.items()}, defaultdict[str, Any](float)
    for cell in past:
        totals[cell["campaign"]] += np.array([cell["clicks"], cell["impressions"] * rates[cell["segment"]]])
    ratios = [clicks / expected for clicks, expected in totals.values() if expected]
    count = len(ratios)
    return float(stdtrit(count - 1, 0.975) * np.std(ratios, ddof=1) * np.sqrt(1 + 1 / count)) if count > 1 else 0.0
