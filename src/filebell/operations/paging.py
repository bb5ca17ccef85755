"""Pages of a list. A cursor names the last item seen, so changes meanwhile skip nothing."""

import json
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Final, Generic, TypeVar

from filebell.errors import UsageError

T = TypeVar("T")

USUAL: Final = 50
LARGEST: Final = 1000


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next: str | None  # The cursor of the page that follows.
    total: int | None = None  # Events and log lines are not counted.


def _wrong_cursor() -> UsageError:
    return UsageError("that is not a cursor of this list", "Pass `next` of the page before.")


def number_of(cursor: str) -> int:
    """For lists in the order of a number."""
    if not re.fullmatch("[0-9]{1,18}", cursor):
        raise _wrong_cursor()
    return int(cursor)


def page_of(
    items: Iterable[T],
    key: Callable[[T], tuple[str | float, ...]],
    descending: bool = False,
    cursor: str | None = None,
    limit: int = USUAL,
) -> Page[T]:
    """For lists that fit in memory. No two items may have the same key."""
    ordered = rest = sorted(items, key=key, reverse=descending)
    if cursor:
        try:
            last = tuple(json.loads(urlsafe_b64decode(cursor[:2000] + "==")))
            rest = [it for it in ordered if (key(it) < last if descending else key(it) > last)]
        except (ValueError, TypeError, RecursionError):
            raise _wrong_cursor() from None
    if len(rest) <= limit:
        return Page(rest, None, len(ordered))
    following = urlsafe_b64encode(json.dumps(key(rest[limit - 1])).encode())
    return Page(rest[:limit], following.decode().rstrip("="), len(ordered))
