"""Signing in and out, one's own password, and the page of users and tokens."""

import re
from typing import Annotated

from fastapi import Form, Request, Response
from fastapi.responses import RedirectResponse

from filebell.errors import FilebellError
from filebell.ledger.accounts import all_tokens, all_users
from filebell.operations import accounts, passes, passwords
from filebell.web import signing_in
from filebell.web.access import OPEN, Admin, Viewer, caller_of
from filebell.web.console.rendering import page_router, render
from filebell.web.desk import AtDesk
from filebell.web.replies import refusal_of

router = page_router()

Field = Annotated[str, Form()]


def _go_to(place: str) -> Response:
    """Only within this site."""
    return RedirectResponse(place if re.fullmatch(r"/(?![/\\])[!-~]*", place) else "/", 303)


@router.get("/signin", dependencies=[OPEN])
async def show_sign_in(request: Request, desk: AtDesk, link: str = "", next: str = "") -> Response:
    if await caller_of(request) and not link:
        return _go_to(next)
    is_new = not await desk.read(all_users)
    # Later links are sent by chat and mail, whose previews would use them up. A page posts those.
    if link and is_new:
        return await sign_in(request, desk, link=link)
    return render(request, "signin.html", link=link, next=next, name="", is_new=is_new, error=None)


@router.post("/signin", dependencies=[OPEN])
async def sign_in(
    request: Request,
    desk: AtDesk,
    name: Field = "",
    password: Field = "",
    link: Field = "",
    next: Field = "",
) -> Response:
    response = _go_to(next)
    try:
        if link:
            await signing_in.redeem(request, response, link)
        else:
            await signing_in.sign_in(request, response, name, password)
    except FilebellError as error:
        kept = {"link": "", "next": next, "name": name, "is_new": not await desk.read(all_users)}
        return render(request, "signin.html", refusal_of(error).status, error=error, **kept)
    return response


@router.post("/signout")
async def sign_out(request: Request, _: Viewer) -> Response:
    await signing_in.sign_out(request, response := _go_to("/signin"))
    return response


@router.get("/account")
async def show_account(request: Request, _: Viewer) -> Response:
    return render(request, "account.html", error=None, shortest=passwords.SHORTEST)


@router.post("/account")
async def change_password(
    request: Request, caller: Viewer, old: Field = "", new: Field = ""
) -> Response:
    try:
        await signing_in.change_password(
            request, response := _go_to("/account?saved=1"), caller, old, new
        )
    except FilebellError as error:
        status = refusal_of(error).status
        return render(request, "account.html", status, error=error, shortest=passwords.SHORTEST)
    return response


@router.get("/access")
async def show_access(request: Request, _: Admin, desk: AtDesk) -> Response:
    return render(
        request,
        "access.html",
        users=[accounts.shown_user(user) for user in await desk.read(all_users)],
        tokens=[accounts.shown_token(token) for token in await desk.read(all_tokens)],
        roles=passes.ROLES,
    )
