"""Answers from the social tables."""

from typing import Any

from tastegraph.errors import UserError
from tastegraph.queries.catalogue import Catalogue
from tastegraph.queries.published import Published


def follows(published: Published, catalogue: Catalogue, user: Any, top: int | None) -> dict[str, Any]:
    known, rows = _rows(published, "follows", user, top)
    named = {item["item"]: item for item in catalogue.describe({item for row in rows for item in row["shared"]})}
    return {
        "user": known,
        "follows": [row | {"shared": [named[item] for item in row["shared"]]} for row in rows],
        "notes": [],
    }


def feed(published: Published, catalogue: Catalogue, user: Any, top: int | None) -> dict[str, Any]:
    known, rows = _rows(published, "feed", user, top)
    named = zip(rows, catalogue.describe(row["item"] for row in rows), strict=True)
    return {
        "user": known,
        "feed": [row | item | {"time": row["time"] and row["time"].isoformat()} for row, item in named],
        "notes": [],
    }


def _rows(published: Published, table: str, user: Any, top: int | None) -> tuple[Any, list[dict[str, Any]]]:
    """The user's id as it is stored, and their rows in order."""
    rows = known = published.rows(table, "user", user).sort_by("rank")
    for other in ("plays", "ratings", "friends", "following"):
        if not len(known) and published.has(other):
            known = published.rows(other, "user", user, ["user"])
    if not len(known):
        raise UserError(f"User {user} is not in run {published.manifest.run}.")
    return known["user"][0].as_py(), rows.drop_columns("user")[:top].to_pylist()
