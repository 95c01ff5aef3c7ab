"""Each question's answer as tables."""

from itertools import groupby, zip_longest
from typing import Any

from tastegraph.terminal.tables import say, show, written

Answer = dict[str, Any]
MEASURES = ("coplays", "joint", "confidence", "lift", "llr")


def title(item: dict[str, Any] | None) -> str:
    if not item:
        return ""
    return f"{item['artist']} - {item['name']}" if item["artist"] else item["name"]


def stats(answer: Answer) -> None:
    totals = {name: written(answer[name]) for name in answer if isinstance(answer[name], int | float)}
    say("{users} users, {items} items, {pairs} pairs, {plays} plays".format(**totals), "bold")
    say(
        "Means: {items_per_user} items a user, {users_per_item} users an item, {plays_per_pair} plays a pair".format(
            **totals
        )
    )
    say("")
    rows = (
        {
            "most plays": title(played),
            "plays": played["plays"],
            "most listeners": title(liked),
            "listeners": liked["listeners"],
        }
        for played, liked in zip(answer["most_plays"], answer["most_listeners"], strict=True)
    )
    show(rows, ["most plays", "plays", "most listeners", "listeners"])
    if best := answer["top_pair"]:
        say("")
        show([best], MEASURES, f"Most co-played: {title(best['item'])} and {title(best['other'])}")


def related(answer: Answer) -> None:
    item = answer["item"]
    rows = (row | {"item": title(row)} for row in answer["related"])
    show(
        rows, ["rank", "item", *MEASURES], f"{title(item)} ({item['listeners']:,} listeners): related by {answer['by']}"
    )


def pair(answer: Answer) -> None:
    item, other = (f"{title(item)} ({item['listeners']:,} listeners)" for item in (answer["item"], answer["other"]))
    show([answer], MEASURES, f"{item} and {other}")


def profile(answer: Answer) -> None:
    rows = (row | {"plays": round(row["plays"]), "listener": row["is_listener"]} for row in answer["genres"])
    columns = ["rank", "genre", "plays", "prior", "likelihood", "joint", "posterior", "listener"]
    show(rows, columns, f"User {answer['user']}: top genre {answer['top_genre'] or 'unknown'}")


def recommend(answer: Answer) -> None:
    rows = (
        {
            "history": title(own),
            "plays": own.get("plays"),
            "rank": new.get("rank"),
            "recommended": title(new),
            "because": ", ".join(reason["name"] for reason in new.get("because", ())),
        }
        for own, new in zip_longest(answer["history"], answer["recommendations"], fillvalue=dict[str, Any]())
    )
    show(rows, ["history", "plays", "rank", "recommended", "because"], f"User {answer['user']}")


def playlist(answer: Answer) -> None:
    rows = (row | {"item": title(row)} for row in answer["playlist"])
    show(rows, ["rank", "item", "score", "reason"], f"If you like {', '.join(map(title, answer['liked']))}")
    if answer["listeners"]:
        say("")
        show(
            (row | {"user": str(row["user"])} for row in answer["listeners"]),
            ["user", "similarity"],
            "Most similar listeners",
        )


def search(answer: Answer) -> None:
    if answer["items"]:
        show(
            (row | {"id": str(row["item"]), "item": title(row)} for row in answer["items"]),
            ["item", "id", "listeners", "match"],
            "Items",
        )
    if answer["genres"]:
        rows = (row | {"typical items": ", ".join(map(title, row["typical"]))} for row in answer["genres"])
        show(rows, ["genre", "prior", "match", "typical items"], "Genres")


def follows(answer: Answer) -> None:
    rows = (
        row | {"user": str(row["other"]), "shared": ", ".join(map(title, row["shared"]))} for row in answer["follows"]
    )
    show(rows, ["rank", "user", "similarity", "shared"], f"People for user {answer['user']} to follow")


def feed(answer: Answer) -> None:
    rows = (row | {"item": title(row)} for row in answer["feed"])
    show(rows, ["rank", "item", "friends", "affinity", "time"], f"From the friends of user {answer['user']}")


def metrics(answer: Answer) -> None:
    say(f"Hidden: {answer['hidden']}. Users scored: {answer['users']:,}. Intervals are 95%.")
    for task, rows in groupby(answer["metrics"], lambda row: row["task"]):
        models: dict[str, dict[str, str]] = {}
        for row in rows:
            column = row["metric"] + (f"@{row['k']}" if row["k"] else "")
            margin = max(row["high"] - row["value"], row["value"] - row["low"])
            models.setdefault(row["model"], {"model": row["model"]})[column] = f"{row['value']:.4f} ±{margin:.4f}"
        say("")
        show(models.values(), list(models[row["model"]]), task.title())


def artist(answer: Answer) -> None:
    say(f"{answer['name']}: about {answer['fans']:,} fans", "bold")
    shares, place = ["fans", "share", "share_of_all", "lift"], ["country", "city", "fans", "listeners", "lift"]
    for key, heading, columns in (
        ("also_played", "They also play", ["name", *shares]),
        ("genres", "Their top genres", ["genre", *shares]),
        ("places", "Places by fans", place),
        ("places_by_lift", "Places by lift", place),
        ("trend", "New fans, and those who came back in a later month", ["month", "new_fans", "returned"]),
    ):
        if answer[key]:
            say("")
            show(answer[key], columns, heading)


def reach(answer: Answer) -> None:
    more = f", and at most {answer['at_most']:,} with mixed segments" * (answer["at_most"] > answer["people"])
    say(f"About {answer['people']:,} people in {len(answer['segments']):,} segments{more}", "bold")
    if forecast := answer["forecast"]:
        say("{impressions:,} impressions: {clicks:,.0f} clicks (95%: {low:,.0f} to {high:,.0f})".format(**forecast))
    say("")
    largest = sorted(answer["segments"], key=lambda row: -row["people"])[:10]
    rows = (
        {name: "(mixed)" if value is None and name != "affinity" else value for name, value in row.items()}
        for row in largest
    )
    show(rows, ["genre", "country", "age_band", "gender", "people", "affinity"], "The largest segments")
