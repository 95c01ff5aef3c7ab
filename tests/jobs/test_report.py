"""The page in headless Chromium, with no network."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

import tastegraph
from processes import require


@pytest.fixture(scope="module")
def opened():
    path = require(shutil.which("chromium") or shutil.which("chromium-browser"), "chromium on PATH")
    with sync_playwright() as playwright:
        browser, faults = playwright.chromium.launch(executable_path=path), []

        def open(output, width=1280):
            page = browser.new_context(offline=True, viewport={"width": width, "height": 900}).new_page()
            page.on("pageerror", faults.append)
            page.on("console", lambda message: faults.append(message.text))
            page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
            page.goto((output / tastegraph.open(output).manifest.report).as_uri())
            return page

        yield open
        assert not faults


def test_it_shows_lastfms_figures(opened, lastfm):
    page = opened(lastfm)
    text = " ".join(page.inner_text("body").split())
    for figure in (
        "49.07 items each",
        "5.27 listeners each",
        "745.24 plays each",
        "Britney Spears 2,393,140",
        "Paramore 399",
    ):
        assert figure in text
    assert "Lady Gaga and Britney Spears 436 2.59" in text and "ratings: there is no ratings input" in text
    assert page.locator("svg").count() == 7 and page.locator("tr.blend, tr.popular").count() == 2
    assert len(page.content()) < 1_000_000


def test_the_search_box_gives_the_three_orders(opened, lastfm):
    page, answers = opened(lastfm), tastegraph.open(lastfm)
    page.fill("#query", "beyonce")
    assert page.inner_text("#chosen").startswith("Beyoncé: ")
    for table, by in zip(page.locator("#lists table").all(), ("coplays", "lift", "llr"), strict=True):
        expected = [row["name"] for row in answers.related("Beyoncé", by, min_coplays=3)["related"]]
        assert table.locator("td:first-child").all_inner_texts() == expected
    page.fill("#query", "no such band")
    assert page.locator("#lists table").count() == 0


@pytest.mark.parametrize("width", [360, 800])
def test_it_fits_a_narrow_screen(opened, lastfm, width):
    assert opened(lastfm, width).evaluate("document.documentElement.scrollWidth") == width


def test_names_stay_text_and_no_user_is_named(opened, service):
    page = opened(service)
    page.fill("#query", "<script>")
    assert "[bold]<script>" in page.inner_text("#chosen") and page.locator("script").count() == 1
    assert "too few fields" in page.inner_text("#run")
    assert not re.search(r"\b(ann|bob|dee|gone)\b", page.content())
