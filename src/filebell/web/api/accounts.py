"""Users and API tokens."""

from typing import Annotated, Any, Literal

from fastapi import Query, Response
from pydantic import BaseModel, Field

from filebell.config.values import parse_duration
from filebell.ledger.accounts import Role, all_tokens, all_users
from filebell.ledger.query import Transaction
from filebell.operations import accounts, passwords
from filebell.operations.paging import page_of
from filebell.web.access import Admin, Viewer
from filebell.web.api.lists import Listed, Paged, Several, Text, reply
from filebell.web.api.routing import Given, api_router
from filebell.web.desk import AtDesk
from filebell.web.signing_in import hash_password

router = api_router("accounts")

Name = Annotated[str, Field(json_schema_extra={"pattern": accounts.NAME})]
Password = Annotated[str, Field(min_length=passwords.SHORTEST, max_length=passwords.LONGEST)]


class Me(BaseModel):
    name: str
    role: Role


class User(Me):
    has_password: bool
    created: str


class Token(Me):
    created: str
    created_by: str
    expires: str | None
    last_used: str | None


class IssuedToken(Token):
    token: str = Field(description="Shown this once.")


class Link(BaseModel):
    url: str


class NewUser(Given):
    name: Name
    role: Role = "viewer"
    password: Password | None = None


class UserChange(Given):
    role: Role | None = None
    password: Password | None = None


class NewToken(Given):
    name: Name
    role: Role = "viewer"
    expires_in: Text | float | None = Field(None, examples=["90d"])


class AccountQuery(Paged):
    name: Text = Field("", description="Any part of it.")
    role: Several[Role] = Field([])
    sort: Literal["name", "-name", "role", "-role", "created", "-created"] = "name"


def _listed(found: list[dict[str, Any]], query: AccountQuery) -> Response:
    by, part = query.sort.lstrip("-"), query.name.lower()
    chosen = [
        it for it in found if part in it["name"] and it["role"] in (query.role or [it["role"]])
    ]
    descending = query.sort.startswith("-")
    page = page_of(chosen, lambda it: (it[by], it["name"]), descending, query.cursor, query.limit)
    return reply(page, dict)


@router.get("/me")
async def read_me(caller: Viewer) -> Me:
    return Me(name=caller.name, role=caller.role)


@router.get("/users", response_model=Listed[User])
async def list_users(_: Admin, desk: AtDesk, query: Annotated[AccountQuery, Query()]) -> Response:
    return _listed([accounts.shown_user(user) for user in await desk.read(all_users)], query)


@router.post("/users", response_model=User, status_code=201)
async def add_user(caller: Admin, desk: AtDesk, body: NewUser) -> Any:
    hashed = await hash_password(body.password) if body.password else None
    user = await desk.write(accounts.add_user, caller.name, body.name, body.role, hashed)
    return accounts.shown_user(user)


@router.get("/users/{name}", response_model=User)
async def read_user(_: Admin, desk: AtDesk, name: str) -> Any:
    return accounts.shown_user(await desk.read(accounts.find_user, name))


@router.patch("/users/{name}", response_model=User)
async def change_user(caller: Admin, desk: AtDesk, name: str, body: UserChange) -> Any:
    """A new password ends the user's sessions."""
    hashed = await hash_password(body.password) if body.password else None

    def change(tx: Transaction) -> Any:
        if body.role:
            accounts.set_role(tx, caller.name, name, body.role)
        if hashed:
            accounts.set_password(tx, caller.name, name, hashed)
        return accounts.shown_user(accounts.find_user(tx, name))

    return await desk.write(change)


@router.delete("/users/{name}", status_code=204)
async def remove_user(caller: Admin, desk: AtDesk, name: str) -> None:
    await desk.write(accounts.remove_user, caller.name, name)


@router.post("/users/{name}/link", status_code=201)
async def make_link(caller: Admin, desk: AtDesk, name: str) -> Link:
    """A link that signs the user in once, within an hour."""
    link = await desk.write(accounts.link_for, caller.name, name)
    return Link(url=accounts.link_url(desk.supplies.public_url, link))


@router.get("/tokens", response_model=Listed[Token])
async def list_tokens(_: Admin, desk: AtDesk, query: Annotated[AccountQuery, Query()]) -> Response:
    return _listed([accounts.shown_token(token) for token in await desk.read(all_tokens)], query)


@router.post("/tokens", response_model=IssuedToken, status_code=201)
async def create_token(caller: Admin, desk: AtDesk, body: NewToken) -> Any:
    lasts = None if body.expires_in is None else parse_duration(body.expires_in)

    def create(tx: Transaction) -> Any:
        secret = accounts.create_token(tx, caller.name, body.name, body.role, lasts)
        return accounts.shown_token(accounts.find_token(tx, body.name)) | {"token": secret}

    return await desk.write(create)


@router.get("/tokens/{name}", response_model=Token)
async def read_token(_: Admin, desk: AtDesk, name: str) -> Any:
    return accounts.shown_token(await desk.read(accounts.find_token, name))


@router.delete("/tokens/{name}", status_code=204)
async def revoke_token(caller: Admin, desk: AtDesk, name: str) -> None:
    await desk.write(accounts.revoke_token, caller.name, name)
