"""Fixtures that open a page in headless Chromium. Import both into a test module."""

import shutil

import pytest

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def chromium(missing):
    path = shutil.which("chromium")
    if path is None:
        missing("chromium is not on PATH")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def open_page(chromium, tmp_path):
    """Open HTML from a file. The test fails if the page asks for anything else or logs an error."""
    contexts, trouble = [], []

    def open_html(html, width=1280, **settings):
        file = tmp_path / f"{len(contexts)}.html"
        file.write_text(html, encoding="utf-8")
        viewport = {"width": width, "height": 1000}
        contexts.append(chromium.new_context(viewport=viewport, offline=True, **settings))
        page = contexts[-1].new_page()
        page.on("request", lambda sent: sent.url == file.as_uri() or trouble.append(sent.url))
        page.on("pageerror", trouble.append)
        # A request that the page's own policy blocks shows only here.
        page.on("console", lambda line: line.type == "error" and trouble.append(line.text))
        page.goto(file.as_uri())
        return page

    yield open_html
    for context in contexts:
        context.close()
    assert not trouble
