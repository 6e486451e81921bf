"""Debian's Chromium, with a new profile."""

import contextlib
import shutil

from playwright.sync_api import expect, sync_playwright

_PATIENCE_MS = 120_000


@contextlib.contextmanager
def chromium():
    """Yields its one window, whose tabs share cookies."""
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        window = browser.new_context()
        window.set_default_timeout(_PATIENCE_MS)
        yield window
        browser.close()


def visit(window, url):
    tab = window.new_page()
    tab.goto(url)
    return tab
