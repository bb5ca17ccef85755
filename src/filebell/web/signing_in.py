"""What the pages for signing in call. Each sets its cookies on the response that it is given."""

import asyncio
import hmac
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastapi import Request, Response

from filebell.ledger.query import Transaction
from filebell.operations import accounts, passwords, sessions
from filebell.operations.passes import Caller, Forbidden, NotSignedIn
from filebell.web.access import SESSION_COOKIE
from filebell.web.desk import Desk, desk_of

T = TypeVar("T")

_BROWSER_COOKIE, _BROWSER_LASTS = "filebell_browser", 365 * 86400
_hashing = ThreadPoolExecutor(1, "argon2")  # One at a time, since each takes 64 MB.


async def _in_turn(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(_hashing.submit(work))


async def hash_password(password: str) -> str:
    return await _in_turn(lambda: passwords.hash_password(password))


async def sign_in(request: Request, response: Response, name: str, password: str) -> None:
    """Raises `NotSignedIn` or `TooManyTries`."""
    if not (session := await _try(request, name, password)):
        raise NotSignedIn("the name or the password is wrong", "Try again, or ask an admin.")
    await _remember(request, response, name, session)


async def redeem(request: Request, response: Response, link: str) -> None:
    """Raises `NotSignedIn`. The first link adds the user `admin`, who has no password yet."""
    desk = await desk_of(request)
    await _remember(request, response, *await desk.write(sessions.redeem, link, _address(request)))


async def sign_out(request: Request, response: Response) -> None:
    desk = await desk_of(request)
    await desk.write(sessions.end, request.cookies.get(SESSION_COOKIE, ""))
    response.delete_cookie(SESSION_COOKIE)


async def change_password(
    request: Request, response: Response, caller: Caller, old: str, new: str
) -> None:
    """The caller's own. It ends the user's sessions, and begins a new one."""
    if not caller.is_user:
        raise Forbidden("a token has no password", "Sign in as a user.")
    hashed = await hash_password(new)
    needs_old = caller.has_password and not caller.recovering
    if needs_old and not await _try(request, caller.name, old):
        raise Forbidden("the current password is wrong", "Try again, or ask an admin.")

    def change(tx: Transaction) -> str:
        accounts.set_password(tx, caller.name, caller.name, hashed)
        return sessions.start(tx, caller.name)

    desk = await desk_of(request)
    await _remember(request, response, caller.name, await desk.write(change))


async def _try(request: Request, name: str, password: str) -> str | None:
    desk = await desk_of(request)
    cookie = request.cookies.get(_BROWSER_COOKIE, "")
    browser = cookie.partition(".")[0]
    known = cookie.isascii() and hmac.compare_digest(cookie, _vouch(desk, name, browser))
    address = _address(request)
    attempt = await desk.write(sessions.begin_try, name, address, browser if known else None)
    hashed = attempt.user.password if attempt.user else None
    matched = await _in_turn(lambda: passwords.matches(hashed, password))
    return await desk.write(sessions.end_try, attempt, matched)


def _address(request: Request) -> str:
    return request.client.host if request.client else "an unknown address"


def _vouch(desk: Desk, name: str, browser: str) -> str:
    words = f"{browser} {name.strip().lower()}".encode(errors="replace")
    return f"{browser}.{hmac.digest(desk.keyring.derive('browsers'), words, 'sha256').hex()}"


async def _remember(request: Request, response: Response, name: str, session: str) -> None:
    desk = await desk_of(request)
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    for cookie, value, lasts in (
        (SESSION_COOKIE, session, sessions.LASTS),
        (_BROWSER_COOKIE, _vouch(desk, name, secrets.token_hex(8)), _BROWSER_LASTS),
    ):
        response.set_cookie(cookie, value, lasts, secure=secure, httponly=True, samesite="lax")
