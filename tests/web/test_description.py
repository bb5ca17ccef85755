"""Schemathesis over the OpenAPI description. No engine runs what it defines."""

import pytest
import requests
import schemathesis
from argon2 import PasswordHasher
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from filebell.operations import passwords
from filebell.web.api import controls
from tests.support.history import typical, write_history
from tests.support.web import Web

TOKEN = "an-admin-token-that-no-call-can-revoke"
EXAMPLES = 20
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    with Web(tmp_path_factory.mktemp("web")) as web:
        web.ledger.write(write_history, typical(300))
        for section, body in {
            "connections": {"url": "sftp://me@127.0.0.1:1"},
            "actions": {"command": ["true"]},
            "watches": {"paths": ["in"]},
            "workflows": {"tasks": {"only": {"command": ["true"]}}},
        }.items():
            web.admin.put(f"/api/v1/{section}/0", json=body).raise_for_status()
        yield web


@pytest.fixture(scope="module")
def description(web):
    return schemathesis.openapi.from_dict(web.viewer.get("/api/v1/openapi.json").json())


@pytest.fixture(autouse=True)
def _nothing_is_tried(monkeypatch):
    monkeypatch.setattr(controls, "try_out", None)
    monkeypatch.setattr(passwords, "_hasher", PasswordHasher(1, 8, 1))
    monkeypatch.setenv("FILEBELL_TOKEN", TOKEN)


def test_the_description_is_valid(description):
    description.validate()


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
@pytest.mark.parametrize("method", ["get", "post", "put", "patch", "delete"])
def test_any_request_gets_an_answer_that_is_described(web, description, method, mode):
    # These would run a generated command, or reach a generated host.
    safe = description.exclude(path_regex="/test$|/preview|/files")
    operations = [found.ok() for found in safe.get_all_operations()]
    chosen = [operation for operation in operations if operation.method.lower() == method]
    assert chosen
    session = requests.Session()
    session.trust_env = False

    @settings(max_examples=EXAMPLES)
    @given(st.data())
    def check(operation, data):
        case = data.draw(operation.as_strategy(mode))
        assume("'except'" not in repr(case.body))  # It names a file to read.
        reply = case.call(web.url, session, headers={"Authorization": f"Bearer {TOKEN}"})
        assume(len(reply.request.url) < 65_000)  # The HTTP parser refuses more, in plain text.
        case.validate_response(reply, checks=CHECKS)

    with session:
        for operation in chosen:
            if mode.is_positive or operation.body or operation.query:
                check(operation)
