"""Who is calling, and whether they may.

Each route takes a `Viewer`, an `Operator` or an `Admin`, or has `dependencies=[OPEN]`.
The app refuses to start with one that does neither.
"""

import asyncio
import hmac
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Final

from fastapi import Depends, FastAPI, Request
from fastapi.dependencies.models import Dependant
from fastapi.routing import iter_route_contexts
from fastapi.security import HTTPBearer

from filebell.errors import FilebellError
from filebell.ledger.accounts import Role
from filebell.operations import passes
from filebell.operations.passes import Caller, Forbidden, NotSignedIn
from filebell.web.desk import desk_of

SESSION_COOKIE: Final = "filebell_session"
CSRF_FIELD, CSRF_HEADER = "csrf", "X-CSRF-Token"
SAFE_METHODS: Final = ("GET", "HEAD", "OPTIONS")
STATIC: Final = "/static"  # The one place where files may be mounted.

_HOW = "Send `Authorization: Bearer TOKEN`; `filebell token create NAME` makes one."


async def caller_of(request: Request) -> Caller | None:
    """None if the request has no token or session that is valid."""
    if not hasattr(request.state, "caller"):
        request.state.caller = await _identify(request)
    caller: Caller | None = request.state.caller
    return caller


def _bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def _identify(request: Request) -> Caller | None:
    desk = await desk_of(request)
    if token := _bearer(request):
        fixed = os.fsencode(os.environ.get("FILEBELL_TOKEN", "").strip())
        if hmac.compare_digest(token.encode("latin-1"), fixed):
            return Caller("FILEBELL_TOKEN", "admin")
        caller = await desk.read(passes.identify, "token", token)
        if caller and caller.unnoted:
            # A ledger that is full or locked must not keep out those who come to see why.
            with suppress(FilebellError, TimeoutError):
                await asyncio.wait_for(desk.write(passes.note_use, token), 1)
        return caller
    session = request.cookies.get(SESSION_COOKIE)
    return await desk.read(passes.identify, "session", session) if session else None


def csrf_token(request: Request) -> str:
    """What a page must send back with each write, as a form field or in a header."""
    return passes.digest("csrf " + request.cookies.get(SESSION_COOKIE, ""))


async def _check_csrf(request: Request) -> None:
    sent = request.headers.get(CSRF_HEADER) or (await request.form()).get(CSRF_FIELD)
    if not hmac.compare_digest(passes.digest(str(sent)), passes.digest(csrf_token(request))):
        raise Forbidden("the request lacks this session's CSRF token", "Reload the page.")


class Guard(HTTPBearer):
    def __init__(self, role: Role) -> None:
        super().__init__(scheme_name="token", description="From `filebell token create`.")
        self.role = role

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        if not (caller := await caller_of(request)):
            wrong = "the token is unknown, revoked or expired"
            raise NotSignedIn(wrong if _bearer(request) else "this needs a token", _HOW)
        if caller.is_user and request.method not in SAFE_METHODS:
            await _check_csrf(request)
        if not caller.may(self.role):
            problem = f"this needs the role {self.role}, and {caller.name} has {caller.role}"
            raise Forbidden(problem, "Ask an admin.")
        return caller


async def _anyone() -> None:
    pass


Viewer = Annotated[Caller, Depends(Guard("viewer"))]
Operator = Annotated[Caller, Depends(Guard("operator"))]
Admin = Annotated[Caller, Depends(Guard("admin"))]
OPEN: Final = Depends(_anyone)


def _calls(dependant: Dependant) -> Iterator[object]:
    for needed in dependant.dependencies:
        yield needed.call
        yield from _calls(needed)


def guard_of(dependant: Dependant) -> Guard | None:
    """The strictest of a route's guards."""
    guards = [call for call in _calls(dependant) if isinstance(call, Guard)]
    return max(guards, key=lambda guard: passes.ROLES.index(guard.role), default=None)


def refuse_unguarded(app: FastAPI) -> None:
    for route in iter_route_contexts(app.routes):
        needs = getattr(route, "dependant", None)
        if not (guard_of(needs) or _anyone in _calls(needs) if needs else route.path == STATIC):
            raise TypeError(f"the route {route.path} names no role, and is not marked OPEN")
