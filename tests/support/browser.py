import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support.needs import need


@contextmanager
def browser_page(address):
    """It fails on a script error, and on any request to another address."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    need(program, "Chromium")
    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda one: "Content Security" in one.text and faults.append(one.text))
        own = (str(address), "data:", "blob:")
        page.on("request", lambda one: one.url.startswith(own) or faults.append(one.url))
        page.goto(str(address))
        yield page
    assert faults == []
