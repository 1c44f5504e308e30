"""A page in the machine's Chromium, which may load nothing but files and loopback addresses."""

import os
import shutil

import pytest

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def page():
    """For one test only: while Playwright runs, its event loop keeps Dagster from starting one."""
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET)
        page = browser.new_page(viewport={"width": 1500, "height": 950})
        page.set_default_timeout(120_000)
        page.route(lambda url: not url.startswith(("file:", "http://127.0.0.1:")), lambda route: route.abort())
        yield page
        browser.close()
