"""One HTML page about the log and the run."""

from tastegraph.context import Context
from tastegraph.records import REPORT
from tastegraph.registry import REPORT_JOB
from tastegraph.report.facts import gather
from tastegraph.report.page import page


def run(context: Context) -> None:
    earlier = {name: record for name, record in context.records.items() if name != REPORT_JOB}
    context.save_file(REPORT, page(context.folder.run, gather(context.optional, context.matrix), earlier))
