"""JSON replies, and what each kind of error becomes."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from filebell.config.problems import BadDefinition, label
from filebell.errors import Conflict, FilebellError, NotFound, ReadOnly, UsageError
from filebell.ledger.store import Busy, Unwritable
from filebell.operations.passes import Forbidden, NotSignedIn
from filebell.operations.sessions import TooManyTries
from filebell.text import valid_unicode

API: Final = "/api/v1"
LARGEST_BODY: Final = 1 << 20

_STATUSES: Final[dict[type, int]] = {
    NotSignedIn: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    ReadOnly: 409,
    UsageError: 422,
    TooManyTries: 429,
    Busy: 503,
    Unwritable: 503,
    FilebellError: 424,  # Such as a server that could not be reached.
}
_SEE = f"{API}/openapi.json describes the API."
_WORDS = {
    404: ("there is nothing at this address", _SEE),
    405: ("this address does not take that method", _SEE),
    413: (f"the request is larger than {LARGEST_BODY >> 20} MB", "Send less at a time."),
}


class Json(JSONResponse):
    """Valid UTF-8, whatever bytes a file's name has."""

    def render(self, content: Any) -> bytes:
        text = json.dumps(content, ensure_ascii=False, separators=(",", ":"), default=str)
        return valid_unicode(text).encode() + b"\n"


@dataclass(frozen=True)
class Refusal:
    status: int
    problem: str
    hint: str = ""
    problems: Sequence[Mapping[str, str]] = ()  # Each has a `key` and a `message`.
    headers: Mapping[str, str] = field(default_factory=dict)

    def as_json(self) -> Response:
        body = {"error": self.problem, "hint": self.hint, "problems": self.problems}
        return Json(body, self.status, self.headers)


def plain_refusal(status: int) -> Refusal:
    return Refusal(status, *_WORDS[status])


def refusal_of(error: Exception) -> Refusal:
    match error:
        case BadDefinition():
            problems = [
                {"key": ".".join(map(label, found.keys[2:])), "message": found.message}
                for found in error.problems
            ]
            return Refusal(422, error.problem, "Nothing was changed.", problems)
        case FilebellError():
            status = next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
            headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
            if isinstance(error, TooManyTries):
                headers["Retry-After"] = str(math.ceil(error.wait))
            return Refusal(status, error.problem, error.hint, headers=headers)
        case RequestValidationError():
            # Pydantic's `input` is left out, since it may be a secret.
            problems = [
                {
                    "key": ".".join(map(str, found["loc"][1:] or found["loc"])),
                    "message": found["msg"],
                }
                for found in error.errors()[:100]
            ]
            summary = "; ".join("{key}: {message}".format(**problem) for problem in problems)
            return Refusal(422, summary, _SEE, problems)
        case HTTPException():
            problem, hint = _WORDS.get(error.status_code, (error.detail, ""))
            return Refusal(error.status_code, problem, hint, headers=error.headers or {})
        case ClientDisconnect():
            return Refusal(400, "the request broke off", "Send it again.")
    return Refusal(500, "filebell failed unexpectedly", "The service's output has the cause.")


async def _refuse(request: Request, error: Exception) -> Response:
    """The console sets `app.state.error_page`, which takes the request and the refusal."""
    refusal = refusal_of(error)
    page = getattr(request.app.state, "error_page", None)
    if page and not request.scope["path"].startswith(("/api/", "/metrics", "/healthz")):
        response: Response = await page(request, refusal)
        return response
    return refusal.as_json()


def handle_errors(app: FastAPI) -> None:
    for kind in (FilebellError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _refuse)
