"""Printing values as text. Names are never read as markup or as terminal codes."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

WIDTH_IN_A_FILE = 200


def console(stderr: bool = False) -> Console:
    at_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, markup=False, emoji=False, highlight=False, width=None if at_terminal else WIDTH_IN_A_FILE
    )


def plain(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+", " ", text)


def say(text: str, style: str = "", stderr: bool = False) -> None:
    console(stderr).print(Text(plain(text), style), soft_wrap=True)


def written(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.2f}" if abs(value) >= 100 else f"{value:.2e}" if 0 < abs(value) < 1e-4 else f"{value:.6f}"
    return f"{value:,}" if isinstance(value, int) else plain(str(value))


def show(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], title: str | None = None) -> None:
    """A table of the columns that have a value in some row. What follows a | in a column's name is not shown."""
    rows = list(rows)
    if title:
        say(title, "bold")
    if not rows:
        return say("(none)")
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    columns = [column for column in columns if any(row.get(column) not in (None, "") for row in rows)]
    for column in columns:
        numeric = any(isinstance(row.get(column), int | float) for row in rows)
        table.add_column(
            column.partition("|")[0], justify="right" if numeric else "left", no_wrap=numeric, overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(written(row.get(column))) for column in columns))
    console().print(table)
