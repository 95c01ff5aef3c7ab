"""python scripts/reference.py: rewrite the parts of the docs that come from the registry and the settings."""

import json
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

from tastegraph.ingest.schema import INPUTS
from tastegraph.registry import JOBS
from tastegraph.settings import fields

DOCS = Path(__file__).parents[1] / "docs"


def settings_table() -> list[str]:
    lines, first = ["| Setting | Default | Meaning |", "|---|---|---|"], next(iter(INPUTS))
    for name, field in fields():
        if name.startswith("input.") and name.count(".") == 2:
            if not (name.startswith(f"input.{first}.") and field.description):
                continue
            name = name.replace(first, "NAME")
        default = "" if field.default is None else f"`{json.dumps(field.default)}`"
        literal = next(
            (kind for kind in (field.annotation, *get_args(field.annotation)) if get_origin(kind) is Literal), None
        )
        choices = f" ({', '.join(f'`{choice}`' for choice in get_args(literal))})" if literal else ""
        lines.append(f"| `{name}` | {default} | {field.description}{choices} |")
    return lines


def tables_table() -> list[str]:
    lines = ["| Job | Table | A row is | Columns |", "|---|---|---|---|"]
    for job in JOBS.values():
        lines += [f"| `{job.name}` | `{name}` | {row} | {columns} |" for name, (row, columns) in job.tables.items()]
    return lines


def pages() -> dict[Path, str]:
    """Each page as it should be."""
    marked = re.compile(r"(<!-- scripts/reference.py -->\n).*?(<!-- end -->)", re.DOTALL)
    tables = {DOCS / "settings.md": settings_table(), DOCS / "tables.md": tables_table()}
    return {
        path: marked.sub(
            lambda found, lines=lines: found[1] + "\n".join(lines) + "\n" + found[2], path.read_text("utf-8")
        )
        for path, lines in tables.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
