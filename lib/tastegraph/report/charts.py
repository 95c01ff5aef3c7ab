"""Charts as inline SVG. They hold numbers and our own labels, and never a name from the input."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

INK, MUTED, ACCENT, WARM, PALE = "#1d2433", "#667085", "#3b5bdb", "#d9480f", "#a9b8ee"
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tastegraph",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c5cad6",
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "grid.color": "#eceef3",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}
Rows = Sequence[dict[str, Any]]


@contextmanager
def _chart(svg: list[Markup], height: float, left: float, width: float = 3.8) -> Iterator[Axes]:
    with matplotlib.rc_context(STYLE):
        figure, text = Figure((width, height)), io.StringIO()
        figure.subplots_adjust(left / width, 0.48 / height, 0.96, 1 - 0.08 / height)
        yield figure.subplots()
        figure.savefig(
            text, format="svg", transparent=True, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    drawn = text.getvalue()
    svg.append(Markup(re.sub(r"font-family: [^;\"]*;?", "", drawn[drawn.index("<svg") :])))


def short(number: float, _: Any = None) -> str:
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:g}{letter}"
    return f"{number:g}"


def distribution(bins: Rows, counted: str, owners: str) -> Markup:
    svg: list[Markup] = []
    with _chart(svg, 2.1, 0.58, 3.0) as axes:
        lows, widths = [row["low"] for row in bins], [row["high"] - row["low"] for row in bins]
        axes.bar(lows, [row["count"] for row in bins], widths, align="edge", color=ACCENT, edgecolor="white")
        axes.set(xscale="log", yscale="log", xlabel=counted, ylabel=owners)
        axes.set(xlim=(1, max(10, bins[-1]["high"])), ylim=(0.7, max(10, 1.5 * max(row["count"] for row in bins))))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(LogLocator(numticks=8))
            axis.set_major_formatter(FuncFormatter(short))
            axis.set_minor_locator(NullLocator())
        axes.grid(axis="y")
    return svg[0]


def spectrum(rows: Rows) -> Markup:
    svg: list[Markup] = []
    with _chart(svg, 2.6, 0.62) as axes:
        ordered = sorted((row["rank"], row["error"]) for row in rows)
        axes.plot(*zip((0, 1), *ordered, strict=True), color=ACCENT, linewidth=2)
        axes.set(xlabel="rank", ylabel="error", xlim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.grid(axis="y")
    return svg[0]


def coefficients(rows: Rows) -> Markup:
    svg: list[Markup] = []
    with _chart(svg, 2.6, 1.1) as axes:
        values = [row["coefficient"] for row in rows]
        axes.barh([row["pattern"] for row in rows], values, color=[ACCENT if value > 0 else WARM for value in values])
        axes.axvline(0, color=MUTED, linewidth=0.8)
        axes.set(xlabel="change in the log odds of love")
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.grid(axis="x")
    return svg[0]


def scores(rows: Rows, label: str) -> Markup:
    """Each model's value with its interval, the best on top."""
    svg: list[Markup] = []
    with _chart(svg, 2.7, 1.2) as axes:
        rows = sorted(rows, key=lambda row: row["value"])
        spans = [[row["value"] - row["low"] for row in rows], [row["high"] - row["value"] for row in rows]]
        colours = [{"popular": "#b4bac7", "blend": ACCENT}.get(row["model"], PALE) for row in rows]
        axes.barh([row["model"] for row in rows], [row["value"] for row in rows], color=colours, xerr=spans, ecolor=INK)
        axes.set(xlabel=label, xlim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.grid(axis="x")
    return svg[0]
