"""What `tastegraph check` found."""

from typing import Any

from tastegraph.terminal.tables import say, show


def findings(found: dict[str, Any]) -> None:
    for name, input in found["inputs"].items():
        kind = ", ".join(filter(None, [input["layout"], input["format"]]))
        say(f"{name}: {input['path']} ({kind}, {input['bytes'] / 1e6:,.1f} MB)", "bold")
        if input["columns"]:
            say("Columns: " + ", ".join(f"{column} from {header}" for column, header in input["columns"].items()))
        reasons = "".join(f"; {reason}: {count:,}" for reason, count in input["rejected"].items())
        skips = f" Skips: {input['skips']:,}." * bool(input["skips"])
        say(f"Rows: {input['rows']:,}. Rejected: {input['rejected_share']:.2%}{reasons}.{skips}")
        show(input["first_rows"], list(input["first_rows"][0]) if input["first_rows"] else [])
        say("")
    for note in found["notes"]:
        say(note, "yellow")
    work = found["work"]
    say("The work: {users:,} users, {items:,} items, {pairs:,} pairs".format(**work), "bold")
    say("Co-plays walk {paths:,} paths. The longest history has {longest_history:,} items.".format(**work))
