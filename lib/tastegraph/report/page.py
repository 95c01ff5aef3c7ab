"""Laying a run's facts and records out as one HTML file that needs no network."""

from collections.abc import Mapping
from typing import Any

import jinja2

from tastegraph.records import Record
from tastegraph.registry import JOBS, REPORT_JOB
from tastegraph.report import charts
from tastegraph.report.facts import MIN_COPLAYS, Facts


def page(run: str, facts: Facts, records: Mapping[str, Record]) -> str:
    """`records` are those of the jobs that ran before the report."""
    bins, ranking = facts["distributions"], [row for row in facts["metrics"] if row["task"] == "ranking"]
    totals = {
        "users": sum(row["count"] for row in bins["plays per user"]),
        "items": sum(row["count"] for row in bins["plays per item"]),
        "pairs": sum(row["sum"] for row in bins["items per user"]),
        "plays": sum(row["sum"] for row in bins["plays per user"]),
    }
    models: dict[str, dict[str, Any]] = {}
    for row in ranking:
        models.setdefault(row["model"], {})[row["metric"]] = row
    loader = jinja2.PackageLoader("tastegraph.report", "")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["number"] = lambda value, digits=0: f"{value:,.{digits}f}"
    environment.filters["percent"] = "{:.1%}".format
    return environment.get_template("page.html").render(
        **facts,
        run=run,
        totals=totals,
        models=sorted(models.items(), key=lambda model: -model[1]["ndcg"]["value"]),
        ndcg=[row for row in ranking if row["metric"] == "ndcg"],
        records=records,
        not_run=[name for name in JOBS if name not in records and name != REPORT_JOB],
        min_coplays=MIN_COPLAYS,
        charts=charts,
    )
