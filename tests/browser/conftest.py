from __future__ import annotations

import json
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import sample_store

# A busy machine must not fail a test.
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def report(gradfuzz, tmp_path_factory):
    return sample_store.play(gradfuzz, tmp_path_factory.mktemp("nights")) / "report"


@pytest.fixture(scope="session")
def data(report):
    return json.loads((report / "data.json").read_text())


@pytest.fixture(scope="session")
def tab():
    """One for all tests, as starting a renderer costs more than most of them."""
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not program:
        pytest.fail("chromium is not on PATH; install it, or set CHROMIUM to its path")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
        yield context.new_page()
        browser.close()


@pytest.fixture
def visit(tab, report):
    """Opens a page from disk. Any error fails the test, as does a request outside the report."""
    trouble = []

    def check_request(request):
        if not request.url.startswith(report.as_uri()):
            trouble.append(request.url)

    listeners = {
        "console": lambda message: trouble.append(message.text),
        "pageerror": lambda error: trouble.append(str(error)),
        "requestfailed": lambda request: trouble.append(request.url),
        "request": check_request,
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(address, width=1280, scheme="light"):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(color_scheme=scheme)
        tab.goto("about:blank")
        tab.goto(f"{report.as_uri()}/{address}")
        return tab

    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert trouble == []
