"""The secrets that stand for a caller: API tokens, sessions and sign-in links."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Final

from filebell.errors import FilebellError
from filebell.ledger import accounts
from filebell.ledger.accounts import Kind, Pass, Role
from filebell.ledger.query import Transaction

ROLES: Final[tuple[Role, ...]] = ("viewer", "operator", "admin")
BY_LINK: Final = "link"  # The issuer of a session that began with a sign-in link.

_USE_NOTED_EVERY = 600
_RECOVERY = 900


class NotSignedIn(FilebellError):
    """The caller is unknown."""


class Forbidden(FilebellError):
    """The caller is known, and may not do this."""


@dataclass(frozen=True)
class Caller:
    name: str  # As the log shows it.
    role: Role
    is_user: bool = False  # Rather than a token.
    has_password: bool = False
    recovering: bool = False  # Just came by a link, so may set a password without the old one.
    unnoted: bool = False  # Whether it is time for `note_use`.

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


def digest(secret: str) -> str:
    """A fast hash is enough, since each secret has 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue(
    tx: Transaction,
    kind: Kind,
    name: str,
    issuer: str,
    lasts: float | None,
    role: Role | None = None,
) -> str:
    secret, now = "filebell_" + secrets.token_urlsafe(32), tx.now()
    expires = None if lasts is None else now + lasts
    accounts.add_pass(tx, Pass(digest(secret), kind, name, role, issuer, now, expires))
    return secret


def find(tx: Transaction, kind: Kind, secret: str) -> Pass | None:
    found = accounts.find_pass(tx, digest(secret))
    if found and found.kind == kind and (found.expires is None or tx.now() < found.expires):
        return found
    return None


def identify(tx: Transaction, kind: Kind, secret: str) -> Caller | None:
    if not (found := find(tx, kind, secret)):
        return None
    if found.role:
        unnoted = tx.now() - (found.used or 0) > _USE_NOTED_EVERY
        return Caller(f"token:{found.name}", found.role, unnoted=unnoted)
    if not (user := accounts.find_user(tx, found.name)):
        return None
    recovering = found.issuer == BY_LINK and tx.now() - found.created < _RECOVERY
    return Caller(user.name, user.role, True, bool(user.password), recovering)


def note_use(tx: Transaction, secret: str) -> None:
    accounts.use_pass(tx, digest(secret))
