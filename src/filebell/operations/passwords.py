"""Argon2 hashes. Each takes tens of milliseconds: keep them off the loop and out of writes."""

import secrets
import unicodedata
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from filebell.errors import UsageError

SHORTEST, LONGEST = 8, 1024

_hasher = PasswordHasher()


def _typed(password: str) -> bytes:
    """Keyboards differ in how they spell an accented letter."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


def hash_password(password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        hint = f"Choose one of {SHORTEST} to {LONGEST:,} characters."
        problem = "short" if len(password) < SHORTEST else "long"
        raise UsageError(f"the password is too {problem}", hint)
    return _hasher.hash(_typed(password))


@cache
def _decoy() -> str:
    return _hasher.hash(secrets.token_bytes())


def matches(hashed: str | None, password: str) -> bool:
    """Takes as long with no hash, so that the time does not tell which users exist."""
    try:
        return _hasher.verify(hashed or _decoy(), _typed(password[: LONGEST + 1]))
    except VerificationError:
        return False
