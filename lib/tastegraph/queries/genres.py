"""Finding genres by name."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from tastegraph import ids
from tastegraph.queries.catalogue import Catalogue
from tastegraph.queries.names import closeness, fold, folded
from tastegraph.queries.published import Published

TYPICAL = 5


def genres_like(published: Published, catalogue: Catalogue, text: str, top: int) -> list[dict[str, Any]]:
    """A genre's typical items are those with the most listeners, each counted by the square of its share in it."""
    if not published.has("genres") or not published.manifest.tables["genres"].rows:
        return []
    genres = published.read_table("genres")
    scores = closeness(folded(text), fold(genres["genre"]))
    order = ids.order(genres["genre"], -scores, -genres["plays"].to_numpy())[: min(top, np.count_nonzero(scores))]
    found = genres.take(order)
    members = published.read_table("item_genres", row_filter=pc.field("genre").isin(found["genre"].combine_chunks()))
    members = published.remove_blocked_rows(members, "item").join(
        catalogue.table.select(["item", "listeners"]), "item", join_type="inner"
    )
    weight = members["share"].to_numpy() ** 2 * members["listeners"].to_numpy()
    members = members.take(ids.order(members["item"], -weight)[: np.count_nonzero(weight)])

    def typical(genre: str) -> list[dict[str, Any]]:
        return catalogue.describe(members.filter(pc.equal(members["genre"], genre))["item"][:TYPICAL].to_pylist())

    matches = zip(found.to_pylist(), scores[order], strict=True)
    return [{**genre, "match": int(score), "typical": typical(genre["genre"])} for genre, score in matches]
