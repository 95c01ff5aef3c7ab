"""Finding items by name or id, and naming them."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph import ids
from tastegraph.errors import UserError
from tastegraph.queries.names import closeness, fold, folded

Item = dict[str, Any]
SHOWN = ("item", "name", "artist", "listeners")
OFFERED = 5


def label(item: Item) -> str:
    artist = f" by {item['artist']}" if item.get("artist") else ""
    return f"{item['name']}{artist} (id:{item['item']})"


class Catalogue:
    def __init__(self, table: pa.Table, what: str = "item", blocked_items: pa.Array | None = None) -> None:
        """`blocked_items` can be found by their name or id, but no search offers them."""
        self.table, self._what, self._blocked_items = table.combine_chunks(), what, blocked_items

    def find(self, given: Any, notes: list[str]) -> Item:
        """The item that a name or an id means. A name wins, and `notes` gets the other readings."""
        text = str(given).encode(errors="replace").decode()
        by_id = self._where(pc.equal(self._id_texts, text.removeprefix("id:")))
        if by_id and (text.startswith("id:") or not isinstance(given, str)):
            return by_id[0]
        plain = folded(text)
        named = [item for item in self._where(pc.equal(self._names, plain)) if item["name"] != str(item["item"])]
        if not named and not by_id:
            named = self._where(pc.equal(self._names, plain)) or self._where(pc.equal(self._full_names, plain))
        exact = [item for item in named if item["name"] == text]
        chosen = exact or named or by_id
        if not chosen:
            close = self.search(text, OFFERED)
            raise UserError(
                f"No {self._what} is called {text!r}." + (f" Did you mean {_listed(close, ' or ')}?" if close else "")
            )
        if len(chosen) > 1:
            raise UserError(f"{text!r} could be {_listed(named, ' or ')}. Give the id, as in id:{chosen[0]['item']}.")
        if others := [item for item in named + by_id if item["item"] != chosen[0]["item"]]:
            notes.append(f"{text!r} is taken as {label(chosen[0])}. It could also be {_listed(others, ' or ')}.")
        return chosen[0]

    def describe(self, items: Iterable[Any]) -> list[Item]:
        return self._rows(pa.array(list(items), self.table["item"].type)).select(SHOWN).to_pylist()

    def top(self, column: str, count: int) -> list[Item]:
        values = self.table[column].to_numpy()
        cutoff = np.partition(values, -min(count, len(values)))[-min(count, len(values))]
        best = self.table.filter(values >= max(cutoff, 1))
        best = best.take(ids.order(best["item"], -best[column].to_numpy())[:count])
        return best.select([*SHOWN, "plays"]).to_pylist()

    def _where(self, mask: pa.ChunkedArray) -> list[Item]:
        found = self.table.filter(mask)
        return found.take(ids.order(found["item"], -found["listeners"].to_numpy())).select(SHOWN).to_pylist()

    def search(self, text: str, top: int) -> list[Item]:
        """The items whose names fit best, with popular ones first among equals."""
        scores = closeness(folded(text), self._names)
        if self.table["artist"].null_count < len(self.table):
            scores = np.maximum(scores, closeness(folded(text), self._full_names) - 1)
        close = self.table.append_column("match", pa.array(scores.astype(np.int64))).filter(scores > 0)
        if self._blocked_items is not None:
            close = close.filter(pc.invert(pc.is_in(close["item"], self._blocked_items)))
        order = ids.order(close["item"], -close["match"].to_numpy(), -close["listeners"].to_numpy())
        return close.take(order[:top]).select([*SHOWN, "match"]).to_pylist()

    def column(self, name: str, items: pa.Array | pa.ChunkedArray) -> np.ndarray:
        return self._rows(items)[name].to_numpy()

    def _rows(self, items: pa.Array | pa.ChunkedArray) -> pa.Table:
        known = self.table.filter(pc.is_in(self.table["item"], pc.unique(items)))
        return known.take(pc.index_in(items, known["item"].combine_chunks()))

    @cached_property
    def _id_texts(self) -> pa.ChunkedArray:
        return self.table["item"].cast(pa.string())

    @cached_property
    def _names(self) -> pa.ChunkedArray:
        return fold(self.table["name"])

    @cached_property
    def _full_names(self) -> pa.ChunkedArray:
        return pc.binary_join_element_wise(fold(self.table["artist"]), self._names, " - ")


def _listed(items: list[Item], last: str) -> str:
    labels = [label(item) for item in items[:OFFERED]] + [f"{len(items) - OFFERED} more"] * (len(items) > OFFERED)
    return f"{', '.join(labels[:-1])}{last}{labels[-1]}" if len(labels) > 1 else labels[0]
