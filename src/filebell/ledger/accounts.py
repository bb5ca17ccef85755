"""Users, their passes, and their failed sign-ins."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, field, fields
from typing import Literal

from sqlalchemy import delete, insert, select, update

from filebell.ledger import counters
from filebell.ledger.account_tables import failed_sign_ins, passes, users
from filebell.ledger.query import Query, Transaction, arg, args

Role = Literal["viewer", "operator", "admin"]
Kind = Literal["token", "session", "link"]


@dataclass(frozen=True)
class User:
    name: str
    role: Role
    password: str | None = field(repr=False)
    created: float


@dataclass(frozen=True)
class Pass:
    digest: str = field(repr=False)
    kind: Kind
    name: str
    role: Role | None
    issuer: str
    created: float
    expires: float | None
    used: float | None = None


_USER = [field.name for field in fields(User)]
_users = select(*users.c[tuple(_USER)])
_this_user = users.c.name == arg("name")
_USERS = Query(_users.order_by(users.c.name))
_FIND_USER = Query(_users.where(_this_user), "name")
_ADD_USER = Query(insert(users).values(args(*_USER)), *_USER)
_CHANGE_USER = Query(update(users).where(_this_user).values(args(*_USER[1:])), *_USER)
_REMOVE_USER = Query(delete(users).where(_this_user), "name")

_PASS = [field.name for field in fields(Pass)]
_passes = select(*passes.c[tuple(_PASS)])
_this_pass = passes.c.digest == arg("digest")
_TOKENS = Query(_passes.where(passes.c.kind == "token").order_by(passes.c.name))
_FIND_PASS = Query(_passes.where(_this_pass), "digest")
_ADD_PASS = Query(insert(passes).values(args(*_PASS)), *_PASS)
_USE_PASS = Query(update(passes).where(_this_pass).values(args("used")), "digest", "used")
_REMOVE_PASS = Query(delete(passes).where(_this_pass), "digest")
_personal = delete(passes).where(passes.c.kind != "token")
_SIGN_OUT = Query(_personal.where(passes.c.name == arg("name")), "name")
_EXPIRE = Query(_personal.where(passes.c.expires < arg("now")), "now")

_failed = failed_sign_ins.c
_FAILURE = ("key", "attempt", "time")
_FAILURES = Query(
    select(_failed.time).where(_failed.key == arg("key")).order_by(_failed.time.desc()), "key"
)
_ADD_FAILURE = Query(insert(failed_sign_ins).values(args(*_FAILURE)), *_FAILURE)
_FORGIVE = Query(delete(failed_sign_ins).where(_failed.attempt == arg("attempt")), "attempt")
_FORGET = Query(delete(failed_sign_ins).where(_failed.time < arg("time")), "time")


def lock(tx: Transaction) -> None:
    """Holds back other changes of accounts until this transaction ends."""
    counters.count(tx, "accounts")


def all_users(tx: Transaction) -> list[User]:
    return [User(*row) for row in tx.rows(_USERS)]


def find_user(tx: Transaction, name: str) -> User | None:
    return next((User(*row) for row in tx.rows(_FIND_USER, name)), None)


def save_user(tx: Transaction, user: User) -> None:
    if not tx.run(_CHANGE_USER, *astuple(user)):
        tx.run(_ADD_USER, *astuple(user))


def remove_user(tx: Transaction, name: str) -> None:
    tx.run(_REMOVE_USER, name)


def all_tokens(tx: Transaction) -> list[Pass]:
    return [Pass(*row) for row in tx.rows(_TOKENS)]


def find_pass(tx: Transaction, digest: str) -> Pass | None:
    return next((Pass(*row) for row in tx.rows(_FIND_PASS, digest)), None)


def add_pass(tx: Transaction, new: Pass) -> None:
    tx.run(_EXPIRE, new.created)
    tx.run(_ADD_PASS, *astuple(new))


def use_pass(tx: Transaction, digest: str) -> None:
    tx.run(_USE_PASS, digest, tx.now())


def remove_pass(tx: Transaction, digest: str) -> bool:
    return bool(tx.run(_REMOVE_PASS, digest))


def sign_out_everywhere(tx: Transaction, name: str) -> None:
    """Ends the user's sessions and links."""
    tx.run(_SIGN_OUT, name)


def failures(tx: Transaction, key: str) -> list[float]:
    """Their times, newest first."""
    return [time for (time,) in tx.rows(_FAILURES, key)]


def add_failure(tx: Transaction, keys: Iterable[str], attempt: str, forget_before: float) -> None:
    now = tx.now()
    tx.run(_FORGET, forget_before)
    tx.run_many(_ADD_FAILURE, [(key, attempt, now) for key in keys])


def forgive(tx: Transaction, attempt: str) -> None:
    tx.run(_FORGIVE, attempt)
