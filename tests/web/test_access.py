import json
import re
import subprocess
import sys

import pytest
from fastapi import APIRouter
from fastapi.routing import iter_route_contexts

from filebell.operations import accounts, passwords
from filebell.operations.passes import ROLES
from filebell.web import access, app

OPEN = r"GET /healthz|(GET|POST) /signin|(GET|HEAD) /(download|files|d)/.*"
FOR_OPERATORS = (
    r"POST .*/(enable|disable|scan|retry|replay|start|runs|cancel|rerun|raise)|POST /api/v1/runs/.*"
)
READ_BY_ADMINS = r"GET /api/v1/(users|tokens).*"


def needed(call):
    """The rule that docs/access.md states, written apart from the routes."""
    if re.fullmatch(FOR_OPERATORS, call) or call.startswith("GET /api/v1/files"):
        return "operator"
    return (
        "viewer" if call.startswith("GET") and not re.fullmatch(READ_BY_ADMINS, call) else "admin"
    )


def calls(web):
    for route in iter_route_contexts(app.routes(web.desk).routes):
        for method in (route.methods or set()) - {"HEAD"}:
            yield f"{method} {route.path}", method, re.sub(r"{.*?}", "none", route.path), route


def test_nothing_but_health_signing_in_and_signed_links_is_open(web):
    for call, _, _, route in calls(web):
        assert access.guard_of(route.dependant) or re.fullmatch(OPEN, call)


def test_each_route_refuses_the_roles_that_it_should(web):
    found = [call for call in calls(web) if call[2].startswith(("/api/", "/metrics"))]
    assert len(found) > 20
    wrong = web.client("filebell_wrong")
    for call, method, path, _ in found:
        for client in (web.stranger, wrong):
            reply = client.request(method, path, content=b"{")
            assert (call, reply.status_code, reply.headers["www-authenticate"]) == (
                call,
                401,
                "Bearer",
            )
        refused = [
            role
            for role in ROLES
            if getattr(web, role).request(method, path).status_code in (401, 403)
        ]
        assert (call, refused) == (call, list(ROLES[: ROLES.index(needed(call))]))


def test_a_route_that_names_no_role_stops_the_app(web, monkeypatch):
    careless = APIRouter()
    careless.get("/careless")(lambda: None)
    monkeypatch.setattr(app, "_ROUTERS", [*app._ROUTERS, careless])
    with pytest.raises(TypeError, match="/careless names no role"):
        app.routes(web.desk)


def test_the_token_of_the_environment_is_an_admin(web, monkeypatch):
    monkeypatch.setenv("FILEBELL_TOKEN", "")
    assert web.stranger.get("/api/v1/me", headers={"Authorization": "Bearer"}).status_code == 401
    monkeypatch.setenv("FILEBELL_TOKEN", "sesame\r\n")
    assert web.client("sesame").get("/api/v1/me").json()["role"] == "admin"
    assert (
        web.stranger.get("/api/v1/me", headers={"Authorization": b"Bearer s\xe9same"}).status_code
        == 401
    )


def test_a_token_is_shown_once_and_ends_when_revoked_or_expired(any_store, web, later):
    made = [
        web.admin.post("/api/v1/tokens", json=body).json()
        for body in ({"name": "CI"}, {"name": "brief", "expires_in": "1h"})
    ]
    lasting, brief = (web.client(token["token"]) for token in made)
    assert lasting.get("/api/v1/me").json() == {"name": "token:ci", "role": "viewer"}
    assert web.admin.get("/api/v1/tokens/ci").json()["last_used"]
    assert (
        made[0]["token"]
        not in web.admin.get("/api/v1/tokens").text + web.admin.get("/api/v1/log").text
    )
    assert web.admin.post("/api/v1/tokens", json={"name": "ci"}).status_code == 409
    assert brief.get("/api/v1/me").status_code == 200
    later(3601)
    assert [client.get("/api/v1/me").status_code for client in (lasting, brief)] == [200, 401]
    assert web.admin.delete("/api/v1/tokens/ci").status_code == 204
    assert lasting.get("/api/v1/me").status_code == 401
    [line] = web.viewer.get("/api/v1/log?q=REVOKED").json()["items"]
    assert (line["actor"], line["message"]) == ("token:admin", "revoked the token ci")


def test_passwords_and_tokens_are_stored_as_hashes(web):
    web.admin.post("/api/v1/users", json={"name": "ann", "password": "correct horse"})
    stored = b"".join(path.read_bytes() for path in web.home.glob("ledger.db*"))
    assert b"$argon2id$" in stored
    assert not [
        secret for secret in ("correct horse", *web.tokens.values()) if secret.encode() in stored
    ]
    assert "argon2" not in web.admin.get("/api/v1/users").text


def test_the_last_admin_stays(web):
    web.admin.post("/api/v1/users", json={"name": "ann", "role": "admin"})
    assert web.admin.delete("/api/v1/users/ann").status_code == 409
    assert web.admin.patch("/api/v1/users/ann", json={"role": "viewer"}).status_code == 409
    web.admin.post("/api/v1/users", json={"name": "bob", "role": "admin"})
    assert web.admin.delete("/api/v1/users/ann").status_code == 204
    assert web.admin.get("/api/v1/users/ann").status_code == 404


def test_the_host_header_must_be_a_name_of_the_service(web):
    web.desk.supplies.public_url = "https://Bell.example"
    good = ["localhost:8355", "LOCALHOST.", "[::1]:80", "192.0.2.7", "bell.example:443"]
    bad = ["other.example", "bell.example.other.example", "127.0.0.1.other.example", "[", ""]
    statuses = [
        web.viewer.get("/api/v1/me", headers={"Host": host}).status_code for host in good + bad
    ]
    assert statuses == [200] * len(good) + [400] * len(bad)
    assert web.stranger.get("/healthz", headers={"Host": "balancer.example"}).status_code == 200


def test_users_and_tokens_on_the_command_line(web):
    def filebell(*words, stdin=b""):
        done = subprocess.run(
            [sys.executable, "-m", "filebell", *words], input=stdin, capture_output=True
        )
        return done.returncode, done.stdout.decode().strip(), done.stderr.decode()

    assert "/signin?link=" in filebell("user", "link")[1]
    assert filebell("user", "add", "ann", stdin=b"short\n")[0] == 2
    assert filebell("user", "add", "Ann", stdin=b"\xef\xbb\xbfcorrect horse\r\n")[0] == 0
    assert passwords.matches(web.ledger.read(accounts.find_user, "ann").password, "correct horse")
    assert filebell("user", "password", "ann", stdin=b"another one")[0] == 0
    assert passwords.matches(web.ledger.read(accounts.find_user, "ann").password, "another one")
    filebell("user", "role", "ann", "operator")
    assert json.loads(filebell("user", "list", "--json")[1])["role"] == "operator"
    filebell("user", "remove", "ann")
    assert filebell("user", "link", "ann") == (
        2,
        "",
        "filebell: no user is named 'ann'. `filebell user list` lists them.\n",
    )
    client = web.client(
        filebell("token", "create", "ci", "--role", "operator", "--expires-in", "90d")[1]
    )
    assert client.get("/api/v1/me").json()["role"] == "operator"
    assert re.search(r"^ci +operator +cli:", filebell("token", "list")[1], re.M)
    filebell("token", "revoke", "ci")
    assert client.get("/api/v1/me").status_code == 401
