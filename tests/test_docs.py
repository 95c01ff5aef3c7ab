import re
from pathlib import Path

import reference
import tastegraph
from tastegraph.registry import JOBS

ROOT = Path(__file__).parents[1]


def test_the_generated_references_are_current():
    for path, text in reference.pages().items():
        assert path.read_text("utf-8") == text, "run scripts/reference.py"


def test_tables_have_their_documented_columns(service):
    for name, record in tastegraph.open(service).manifest.jobs.items():
        for table, written in record.tables.items():
            assert ", ".join(written.columns) == JOBS[name].tables[table][1].replace(
                "c0…c7, n0…n7", ", ".join(f"{kind}{number}" for kind in "cn" for number in range(8))
            )


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
