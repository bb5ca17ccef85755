"""Opens the console of a real `filebell serve` in a real browser."""

from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.support.site import Site

PASSWORD = "correct horse battery"
PHONE = {"width": 390, "height": 800}


@contextmanager
def shared_site(tmp_path_factory):
    """Like the fixture `site`, for a service that several tests share. Call `serve` inside."""
    site = Site(tmp_path_factory.mktemp("site"))
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("FILEBELL_HOME", str(site.root / "home"))
            patch.setenv("HOME", str(site.root))
            patch.delenv("FILEBELL_STORE", raising=False)
            patch.chdir(site.root)
            yield site
    finally:
        site.close()


def add_user(served, name, role):
    if served.api.get(f"/users/{name}").status_code == 404:
        user = {"name": name, "role": role, "password": PASSWORD}
        served.api.post("/users", json=user).raise_for_status()


class Visits:
    def __init__(self, browser):
        self._browser, self._contexts, self.faults = browser, [], []

    def open(self, served, path="/", role="admin", **options):
        """The user is named after the role."""
        options = {"viewport": {"width": 1320, "height": 800}, "timezone_id": "UTC", **options}
        context = self._browser.new_context(base_url=served.url, **options)
        self._contexts.append(context)
        context.on("weberror", lambda error: self.faults.append(str(error.error)))
        context.on("console", self._heard)
        if role:
            add_user(served, role, role)
            link = served.api.post(f"/users/{role}/link").json()["url"].partition("link=")[2]
            assert (
                context.request.post("/signin", form={"link": link}, max_redirects=0).status == 303
            )
        page = context.new_page()
        page.goto(path)
        return page

    def _heard(self, message):
        """Chromium reports a broken policy here. It does a refused request too, which is no fault."""
        is_refusal = message.text.startswith("Failed to load resource")
        if message.type == "error" and not (
            is_refusal and "/static/" not in message.location["url"]
        ):
            self.faults.append(message.text)

    def close(self):
        for context in self._contexts:
            context.close()


def check_accessible(page):
    """Fails on whatever axe-core calls serious or critical."""
    found = [
        (violation["id"], node["html"], node["failureSummary"])
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
    assert not found, f"{page.url}: {found[:3]}"


def column(page):
    """The links that begin the rows of a page's table."""
    return page.locator("td.first a")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def redraw(page):
    """Brings the page up to date now, as it does by itself every few seconds."""
    page.evaluate("import('/static/live.js').then((live) => live.refresh())")
