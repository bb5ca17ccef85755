"""A new install, signing in and out, and users and tokens."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.console.visiting import PASSWORD, add_user, button, check_accessible, redraw, shared_site

pytestmark = pytest.mark.xdist_group("console")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with shared_site(tmp_path_factory) as site:
        yield site.serve(None)


def sign_in(page, name, password=PASSWORD):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")


def test_the_first_link_works_once_and_leads_to_a_first_watch(site, visit):
    served = site.serve(None)
    link = re.search(r"http\S+link=[\w-]+", served.says("link=").stderr)[0]
    page = visit(served, role=None)
    expect(page.get_by_text("There is no user yet")).to_be_visible()
    page.goto(link)
    expect(page.get_by_role("link", name="Create a watch")).to_be_visible()
    check_accessible(page)
    for path in ("/watches", "/files", "/workflows", "/runs"):
        page.goto(path)
        expect(page.locator(".empty")).to_contain_text("yet")
    check_accessible(page)
    page.get_by_role("link", name="Set a password").click()
    page.get_by_label("New password").fill(PASSWORD)
    button(page, "Save password").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    button(page, "Sign out").click()
    page.wait_for_url("/signin")
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("link")
    sign_in(page, "admin")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()


def test_signing_in_leads_to_the_page_that_was_wanted_and_signing_out_ends_it(served, visit):
    add_user(served, "ada", "viewer")
    page = visit(served, "/files?state=failed", role=None)
    sign_in(page, "ada", "not the password")
    expect(page.get_by_role("alert")).to_contain_text("wrong")
    expect(page.get_by_label("Name")).to_have_value("ada")
    check_accessible(page)
    sign_in(page, "ada")
    page.wait_for_url("/files?state=failed")
    other, cookies = page.context.new_page(), page.context.cookies()
    other.goto("/log")
    button(page, "Sign out").click()
    page.wait_for_url("/signin")
    expect(other).to_have_url("/signin?next=%2Flog")
    page.context.add_cookies(cookies)
    assert page.request.get("/api/v1/me").status == 401


def test_a_write_needs_the_token_of_the_page_and_a_page_needs_our_host(served, visit):
    page = visit(served, "/access")
    token = page.locator("html").get_attribute("data-csrf")

    def post(path, **headers):
        return page.request.post(path, data={"name": "forged"}, headers=headers).status

    assert post("/api/v1/tokens") == post("/signout") == post("/account") == 403
    assert (
        post("/api/v1/tokens", **{"X-CSRF-Token": token, "Origin": "http://other.example"}) == 403
    )
    assert post("/api/v1/tokens", **{"X-CSRF-Token": token}) == 201
    reply = httpx.get(f"{served.url}/signin", headers={"Host": "other.example"}, trust_env=False)
    assert reply.status_code == 400
    for elsewhere in ("//other.example", "/\\other.example", "http://other.example"):
        reply = page.request.get("/signin", params={"next": elsewhere}, max_redirects=0)
        assert reply.headers["location"] == "/"


def test_an_admin_adds_a_user_sends_a_link_changes_the_role_and_removes_them(served, visit):
    page = visit(served, "/access")
    page.get_by_label("New user").fill("grace@example.com")
    button(page, "Add user").click()
    row = page.get_by_role("row").filter(has_text="grace@example.com")
    row.get_by_role("combobox").select_option("operator")
    page.get_by_label("New user").focus()
    add_user(served, "zoe", "viewer")
    redraw(page)
    expect(page.get_by_role("row").filter(has_text="zoe")).to_be_visible()
    row.get_by_role("button", name="Save the role").click()
    expect(page.get_by_text("Changed the role")).to_be_visible()
    row.get_by_role("button", name="Sign-in link").click()
    theirs = visit(served, page.get_by_role("dialog").get_by_role("textbox").input_value(), None)
    expect(theirs.get_by_role("link", name="grace@example.com operator")).to_be_visible()
    button(page, "Done").click()
    row.get_by_role("button", name="Remove").click()
    button(page, "Remove").click()
    expect(row).to_have_count(0)
    assert theirs.request.get("/api/v1/me").status == 401


def test_a_token_is_shown_once_and_is_revoked(served, visit):
    page = visit(served, "/access")
    page.get_by_label("New token").fill("prometheus")
    button(page, "Create token").click()
    token = page.get_by_role("dialog").get_by_role("textbox").input_value()
    button(page, "Done").click()
    headers = {"Authorization": f"Bearer {token}"}
    assert served.api.get("/me", headers=headers).json()["role"] == "viewer"
    assert token not in page.request.get("/access").text()
    button(page, "Revoke prometheus").click()
    button(page, "Revoke").click()
    expect(page.get_by_text("Revoked prometheus")).to_be_visible()
    assert served.api.get("/me", headers=headers).status_code == 401
