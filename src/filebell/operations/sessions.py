"""Signing in and out, and the limit on guessing passwords."""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from typing import Final

from filebell import text
from filebell.errors import FilebellError, UsageError
from filebell.ledger import accounts, logbook
from filebell.ledger.accounts import User
from filebell.ledger.query import Transaction
from filebell.operations import passes
from filebell.operations.accounts import NOBODY_YET, add_user, normal_name
from filebell.operations.passes import NotSignedIn

LASTS: Final = 7 * 86400
WINDOW: Final = 900
BY_ACCOUNT, BY_ADDRESS, BY_BROWSER = 10, 30, 10

_NEW_LINK = "`filebell user link NAME` on the server prints a sign-in link."


class TooManyTries(FilebellError):
    def __init__(self, wait: float) -> None:
        hint = f"Try again in {text.duration(max(wait, 1))}. {_NEW_LINK}"
        super().__init__("too many failed sign-ins", hint)
        self.wait = wait


@dataclass(frozen=True)
class Try:
    id: str
    address: str
    user: User | None


def begin_try(tx: Transaction, name: str, address: str, browser: str | None) -> Try:
    """Counts as failed until it ends well, so that guesses made at once are counted too.

    `browser` stands for one that has signed in as this user before. It has a limit of its own,
    so strangers cannot lock it out, not even from the same address.
    """
    accounts.lock(tx)
    limits = {
        f"account {passes.digest(name.strip().lower())}": BY_ACCOUNT,
        f"address {_network(address)}": BY_ADDRESS,
    }
    limits = {f"browser {browser}": BY_BROWSER} if browser else limits
    since = tx.now() - WINDOW
    for key, most in limits.items():
        times = accounts.failures(tx, key)
        if len(times) >= most and times[most - 1] > since:
            raise TooManyTries(times[most - 1] - since)
    accounts.add_failure(tx, limits, attempt := secrets.token_hex(8), since)
    with suppress(UsageError):
        return Try(attempt, address, accounts.find_user(tx, normal_name(name)))
    return Try(attempt, address, None)


def _network(address: str) -> str:
    """One IPv6 customer has a whole /64."""
    with suppress(ValueError):
        parsed = ip_address(address)
        parsed = getattr(parsed, "ipv4_mapped", None) or parsed
        return str(ip_network((parsed, 64), strict=False) if parsed.version == 6 else parsed)
    return passes.digest(address)


def end_try(tx: Transaction, attempt: Try, matched: bool) -> str | None:
    """Returns a new session, if the password matched and has not been changed meanwhile."""
    accounts.lock(tx)
    user = attempt.user
    if not (matched and user and accounts.find_user(tx, user.name) == user):
        # A name that is no user's may be a password, typed in the wrong field.
        who = user.name if user else "an unknown user"
        message = text.inert(f"failed sign-in as {who} from {attempt.address[:100]}")
        logbook.add(tx, [logbook.LogLine(time.time(), "warning", message)])
        return None
    accounts.forgive(tx, attempt.id)
    logbook.note(tx, user.name, f"signed in from {attempt.address[:100]}")
    return start(tx, user.name)


def start(tx: Transaction, name: str, issuer: str = "password") -> str:
    return passes.issue(tx, "session", name, issuer, LASTS)


def redeem(tx: Transaction, link: str, address: str) -> tuple[str, str]:
    """Uses a link up, and returns its user's name and a new session."""
    found = passes.find(tx, "link", link.strip())
    if not (found and accounts.remove_pass(tx, found.digest)):
        raise NotSignedIn("this sign-in link has been used or has expired", _NEW_LINK)
    name = found.name
    if name == NOBODY_YET:
        name = add_user(tx, found.issuer, "admin", "admin", None).name
    logbook.note(tx, name, f"signed in with a link from {address[:100]}")
    return name, start(tx, name, passes.BY_LINK)


def end(tx: Transaction, session: str) -> None:
    if found := passes.find(tx, "session", session):
        accounts.remove_pass(tx, found.digest)
        logbook.note(tx, found.name, "signed out")
