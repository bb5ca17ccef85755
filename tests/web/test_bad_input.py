import pytest

from filebell.web.replies import LARGEST_BODY
from tests.support.web import Web


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    with Web(tmp_path_factory.mktemp("web")) as web:
        yield web


def refusal(reply):
    body = reply.json()
    assert body["hint"]
    return reply.status_code, body["error"]


@pytest.mark.parametrize("path", ["tokens", "watches"])
@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "required"),
        (b"name=x", "not JSON"),
        (b'{"name": "\xff"}', "not JSON"),
        (b"[]", "dictionary"),
        (rb'{"name": "a\u0000"}', "NUL"),
        (rb'{"\ud800": 1}', "surrogate"),
        (b'{"name": "a", "name": "b"}', "twice"),
        (b'{"name": NaN}', "out of range"),
        (b'{"name": 1e999}', "out of range"),
        (b'{"name": ' + b"9" * 400 + b"}", "out of range"),
        (b'{"name": ' + b"9" * 5000 + b"}", "not JSON"),
        (b"[" * 30 + b"]" * 30, "nested"),
        (b"[" * 500_000, "nested"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused(web, path, body, words):
    status, error = refusal(web.admin.post(f"/api/v1/{path}", content=body))
    assert (status, words in error) == (422, True), error


def test_a_large_body_is_refused_with_or_without_its_length(web):
    body = b" " * (LARGEST_BODY + 1)
    for content in (body, iter([body])):
        assert refusal(web.admin.post("/api/v1/tokens", content=content)) == (
            413,
            "the request is larger than 1 MB",
        )


def test_json_is_taken_as_curl_and_windows_send_it(web):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    for content in ('\ufeff{"name": "a"}\r\n'.encode(), '{"name": "b"}'.encode("utf-16")):
        assert web.admin.post("/api/v1/tokens", content=content, headers=form).status_code == 201


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("events?limit=1001", 422, "limit"),
        ("events?limit=" + "9" * 5000, 422, "limit"),
        ("events?stat=failed", 422, "stat"),
        ("events?state=faled", 422, "'failed'"),
        ("events?cursor=" + "9" * 30, 422, "cursor"),
        ("events?since=yesterday", 422, "not a time"),
        ("events?since=1700000000", 422, "not a time"),
        ("events?name=a%00", 422, "NUL"),
        ("tokens?cursor=WzFd", 422, "cursor"),
        ("tokens?cursor=%C3%A9x", 422, "cursor"),
        ("users/a%00", 422, "NUL"),
        ("events/%ED%A0%80", 404, "no event"),
        ("nothing", 404, "nothing at this address"),
        ("events/a/retry", 405, "method"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_address_is_refused(web, path, status, words):
    found, error = refusal(web.admin.get(f"/api/v1/{path}"))
    assert (found, words in error) == (status, True), error


def test_a_refused_password_is_not_quoted(web):
    reply = web.admin.post("/api/v1/users", json={"name": "ann", "password": "hunter2"})
    assert (reply.json()["problems"][0]["key"], "hunter2" in reply.text) == ("password", False)


@pytest.mark.parametrize(
    ("path", "error"),
    [
        ("events?status=failed", "status: unknown key; did you mean 'state'?"),
        ("watches?page=2", "page: unknown key; send `next` of the page before as cursor"),
        ("runs?per_page=5", "per_page: unknown key; write limit"),
    ],
)
def test_a_guessed_filter_is_told_the_right_one(web, path, error):
    assert web.viewer.get(f"/api/v1/{path}").json()["error"] == error
