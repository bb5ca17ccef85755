import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.visiting import Visits
from tests.support.servers.base import program

expect.set_options(timeout=30_000)

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    """Ends with this folder's tests: while it lives, `asyncio.run` fails in this thread."""
    chromium = program("chromium")
    environment = {**os.environ, "HOME": str(tmp_path_factory.mktemp("browser"))}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=_OFFLINE, env=environment
        )
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """`visit(served, "/watches", role="viewer")` gives a page on which that role is signed in.

    With `role=None` nobody is. Other keywords go to Playwright's `new_context`. The test fails
    if any page has a script error, or breaks the content security policy.
    """
    visits = Visits(browser)
    yield visits.open
    visits.close()
    assert not visits.faults
