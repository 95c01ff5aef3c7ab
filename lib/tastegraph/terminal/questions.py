"""The commands that ask the published tables. None of them starts Java."""

import json
from collections.abc import Callable
from typing import Annotated, Any

import typer

import tastegraph
from tastegraph.terminal import answers as shown
from tastegraph.terminal.arguments import (
    Item,
    Json,
    Order,
    Output,
    Run,
    Top,
    User,
    Values,
)
from tastegraph.terminal.tables import say

app = typer.Typer()


@app.command()
def stats(output: Output, run: Run = None, json: Json = False) -> None:
    """Totals, means, top tens and the most co-played pair."""
    print_answer(tastegraph.open(output, run).stats(), shown.stats, json)


@app.command()
def related(
    output: Output,
    item: Item,
    by: Annotated[Order, typer.Option(help="The order")] = Order.llr,
    min_coplays: Annotated[int, typer.Option(min=1, metavar="N", help="Fewest shared listeners")] = 1,
    other_artists: Annotated[bool, typer.Option("--other-artists", help="Leave out the same artist's tracks")] = False,
    top: Top = 10,
    run: Run = None,
    json: Json = False,
) -> None:
    """What an item's listeners also play."""
    print_answer(
        tastegraph.open(output, run).related(item, by.value, min_coplays, top or 10, other_artists), shown.related, json
    )


@app.command()
def pair(output: Output, item: Item, other: Item, run: Run = None, json: Json = False) -> None:
    """Co-plays, joint, confidence, lift and log-likelihood ratio of any two items."""
    print_answer(tastegraph.open(output, run).pair(item, other), shown.pair, json)


@app.command()
def profile(output: Output, user: User, top: Top = None, run: Run = None, json: Json = False) -> None:
    """A user's genres."""
    print_answer(tastegraph.open(output, run).profile(user, top), shown.profile, json)


@app.command()
def recommend(
    output: Output,
    user: User,
    long_tail: Annotated[bool, typer.Option("--long-tail", help="From outside the popular head")] = False,
    top: Top = None,
    run: Run = None,
    json: Json = False,
) -> None:
    """A user's recommendations, beside their history."""
    print_answer(tastegraph.open(output, run).recommend(user, top, long_tail), shown.recommend, json)


@app.command()
def playlist(
    output: Output,
    items: Annotated[list[str], typer.Argument(metavar="ITEM...", help="What the listener likes")],
    model: Annotated[str, typer.Option(metavar="als|neighbours|svd", help="What picks the items")] = "als",
    per_artist: Annotated[int, typer.Option(min=0, metavar="N", help="Most tracks by one artist; 0 is no cap")] = 3,
    listeners: Annotated[int, typer.Option(min=1, metavar="N", help="Similar users that svd sums and shows")] = 3,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="In random order")] = False,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Makes the shuffle repeatable")] = None,
    export: Annotated[str | None, typer.Option(metavar="FILE", help="Also write a .csv, .xspf or .jspf")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Let --export replace a file")] = False,
    top: Top = 25,
    run: Run = None,
    json: Json = False,
) -> None:
    """A playlist for a new listener who likes these items."""
    from tastegraph.queries.export import export as write

    answer = tastegraph.open(output, run).playlist(items, model, top or 25, per_artist, listeners, shuffle, seed)
    if export:
        write(answer, export, overwrite)
    print_answer(answer, shown.playlist, json)


@app.command()
def search(
    output: Output,
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    top: Top = 10,
    run: Run = None,
    json: Json = False,
) -> None:
    """Items and genres by name, despite typos."""
    print_answer(tastegraph.open(output, run).search(text, top or 10), shown.search, json)


@app.command()
def follows(output: Output, user: User, top: Top = None, run: Run = None, json: Json = False) -> None:
    """Similar listeners for a user to follow."""
    print_answer(tastegraph.open(output, run).follows(user, top), shown.follows, json)


@app.command()
def feed(output: Output, user: User, top: Top = None, run: Run = None, json: Json = False) -> None:
    """What a user's friends play and the user has not heard."""
    print_answer(tastegraph.open(output, run).feed(user, top), shown.feed, json)


@app.command()
def metrics(output: Output, run: Run = None, json: Json = False) -> None:
    """How well each model finds hidden plays, beside the most popular items."""
    print_answer(tastegraph.open(output, run).metrics(), shown.metrics, json)


@app.command()
def artist(
    output: Output,
    name: Annotated[str, typer.Argument(metavar="NAME", help="An artist's name or id")],
    top: Top = 10,
    run: Run = None,
    json: Json = False,
) -> None:
    """An artist's fans: what else they play, where they are, and when they came."""
    print_answer(tastegraph.open(output, run).artist(name, top or 10), shown.artist, json)


@app.command()
def reach(
    output: Output,
    genre: Values = None,
    country: Values = None,
    age: Annotated[list[str] | None, typer.Option(metavar="BAND", help="Such as 25-34; may be repeated")] = None,
    gender: Values = None,
    impressions: Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: one a person")] = None,
    like: Annotated[str | None, typer.Option(metavar="CAMPAIGN", help="Use only this campaign's rates")] = None,
    run: Run = None,
    json: Json = False,
) -> None:
    """The audience of a campaign, and its clicks."""
    traits = genre or (), country or (), age or (), gender or ()
    print_answer(tastegraph.open(output, run).reach(*traits, impressions, like), shown.reach, json)


@app.command()
def sql(
    output: Output,
    engine: Annotated[str, typer.Option(metavar="duckdb|spark|trino", help="Whose dialect")] = "duckdb",
    run: Run = None,
) -> None:
    """Statements that point a SQL engine at the published tables."""
    print("\n".join(tastegraph.open(output, run).sql(engine)))


def print_answer(answer: dict[str, Any], as_tables: Callable[[dict[str, Any]], None], as_json: bool) -> None:
    if as_json:
        return print(json.dumps(answer, indent=1, default=int, allow_nan=False))  # default: ids of type decimal
    as_tables(answer)
    for note in answer.get("notes", ()):
        say(note, "yellow")
