"""Signing in through bare routes, which do what the console's pages do without their HTML."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from argon2 import PasswordHasher
from fastapi import APIRouter, Form, Request, Response

from filebell.operations import accounts, passwords, sessions
from filebell.web import access, app, signing_in
from tests.support.web import Web

PASSWORD = "corrèct horse"
Field = Annotated[str, Form()]
bare = APIRouter(prefix="/api/bare")


@bare.post("/in", dependencies=[access.OPEN])
async def _in(request: Request, response: Response, name: Field, password: Field):
    await signing_in.sign_in(request, response, name, password)


@bare.post("/link", dependencies=[access.OPEN])
async def _link(request: Request, response: Response, link: Field):
    await signing_in.redeem(request, response, link)


@bare.get("/csrf")
async def _csrf(_: access.Viewer, request: Request):
    return access.csrf_token(request)


@bare.post("/out")
async def _out(_: access.Viewer, request: Request, response: Response):
    await signing_in.sign_out(request, response)


@bare.post("/password")
async def _password(
    caller: access.Viewer, request: Request, response: Response, new: Field, old: Field = ""
):
    await signing_in.change_password(request, response, caller, old, new)


@pytest.fixture
def web(tmp_path, monkeypatch):
    monkeypatch.setattr(app, "_ROUTERS", [*app._ROUTERS, bare])
    monkeypatch.setattr(passwords, "_hasher", PasswordHasher(1, 8, 1))
    with Web(tmp_path) as web:
        yield web


def add(web, name="ann", role="admin"):
    assert (
        web.admin.post(
            "/api/v1/users", json={"name": name, "role": role, "password": PASSWORD}
        ).status_code
        == 201
    )


def sign_in(browser, name="ann", password=PASSWORD, address="192.0.2.1"):
    """As through a proxy on this machine, which names the client's address."""
    return browser.post(
        "/api/bare/in",
        data={"name": name, "password": password},
        headers={"X-Forwarded-For": address},
    )


def post(browser, path, **fields):
    return browser.post(
        f"/api/bare/{path}", data={"csrf": browser.get("/api/bare/csrf").json(), **fields}
    )


def who(browser):
    return browser.get("/api/v1/me").json().get("name")


def test_the_first_link_makes_one_admin_once(any_store, web):
    link, spare = (web.ledger.write(accounts.first_link) for _ in range(2))
    browser = web.client()
    assert web.client(link).get("/api/v1/me").status_code == 401
    browser.post("/api/bare/link", data={"link": link})
    assert browser.get("/api/v1/me").json() == {"name": "admin", "role": "admin"}
    for used in (link, spare):
        assert web.stranger.post("/api/bare/link", data={"link": used}).status_code == 401
    assert web.ledger.write(accounts.first_link) is None
    assert sign_in(web.client(), "admin", "anything").status_code == 401
    assert post(browser, "password", new=PASSWORD).status_code == 200
    assert sign_in(web.client(), "admin").status_code == 200


def test_links_and_sessions_expire(web, later):
    add(web)
    link = (
        web.admin.post("/api/v1/users/ann/link")
        .json()["url"]
        .removeprefix(f"{web.url}/signin?link=")
    )
    sign_in(browser := web.client())
    later(accounts.LINK_LASTS + 1)
    assert (web.stranger.post("/api/bare/link", data={"link": link}).status_code, who(browser)) == (
        401,
        "ann",
    )
    later(sessions.LASTS + 1)
    assert who(browser) is None


def test_a_session_writes_only_with_its_own_csrf_token(web):
    add(web)
    browser, other = web.client(), web.client()
    cookie = sign_in(browser, " Ann ", "corre\u0300ct horse").headers.get_list("set-cookie")[0]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    sign_in(other)
    ours, theirs = ({"X-CSRF-Token": b.get("/api/bare/csrf").json()} for b in (browser, other))
    for headers, status in [
        ({}, 403),
        (theirs, 403),
        (ours | {"Sec-Fetch-Site": "same-site"}, 403),
        (ours | {"Origin": "http://127.0.0.1:1"}, 403),
        (ours | {"Origin": "null"}, 403),
        (ours | {"Origin": web.url}, 201),
    ]:
        assert (
            browser.post("/api/v1/tokens", json={"name": "t"}, headers=headers).status_code
            == status
        )


def test_signing_out_a_new_password_and_removal_each_end_a_session(any_store, web):
    add(web, "root")
    add(web)
    first, second, third = browsers = [web.client() for _ in range(3)]
    for browser in browsers:
        sign_in(browser)
    kept = dict(first.cookies)
    post(first, "out")
    first.cookies.update(kept)
    assert list(map(who, browsers)) == [None, "ann", "ann"]
    assert post(second, "password", old="wrong", new="another one").status_code == 403
    assert post(second, "password", old=PASSWORD, new="short").status_code == 422
    assert post(second, "password", old=PASSWORD, new="another one").status_code == 200
    assert (who(second), who(third)) == ("ann", None)
    web.admin.patch("/api/v1/users/ann", json={"role": "viewer"})
    assert second.get("/api/v1/users").status_code == 403
    web.admin.delete("/api/v1/users/ann")
    add(web)
    assert who(second) is None


def test_wrong_passwords_hold_back_strangers_but_not_the_user(any_store, web, later):
    add(web)
    add(web, "bob")
    sign_in(known := web.client())
    with ThreadPoolExecutor(4) as pool:
        tries = list(
            pool.map(lambda n: sign_in(web.stranger, "ANN", "wrong", f"192.0.2.{n}"), range(14))
        )
    assert sorted(reply.status_code for reply in tries) == [401] * sessions.BY_ACCOUNT + [429] * 4
    refused = sign_in(web.client())
    assert (refused.status_code, 0 < int(refused.headers["retry-after"]) <= sessions.WINDOW) == (
        429,
        True,
    )
    assert sign_in(bobs := web.client(), "bob").status_code == 200
    assert sign_in(bobs).status_code == 429
    assert sign_in(known).status_code == 200
    later(sessions.WINDOW + 1)
    assert sign_in(web.client()).status_code == 200


def test_one_address_cannot_try_every_name(web):
    add(web)
    wrong = sign_in(web.stranger, "ann", "wrong").json()
    for n in range(sessions.BY_ADDRESS):
        assert sign_in(web.stranger, f"typed\0secret{n}", address=f"2001:db8::{n}").json() == wrong
    assert sign_in(web.client(), address="2001:db8::ffff").status_code == 429
    assert sign_in(web.client(), address="2001:db8:1::1").status_code == 200
    log = web.viewer.get("/api/v1/log?level=warning").text
    assert "failed sign-in as ann from 192.0.2.1" in log
    assert "secret" not in log
