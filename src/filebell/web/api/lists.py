"""What the lists have in common: their queries and their pages."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, ClassVar, Generic, TypeVar
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, Field

from filebell.config.values import parse_duration
from filebell.errors import UsageError
from filebell.operations import paging
from filebell.operations.paging import Page
from filebell.text import readers_zone
from filebell.web.api.routing import Given
from filebell.web.replies import Json

T = TypeVar("T")


def _split(values: list[str]) -> list[str]:
    return [part.strip() for value in values for part in value.split(",") if part.strip()]


Text = Annotated[str, Field(max_length=1000)]
Several = Annotated[list[T], BeforeValidator(_split), Field(max_length=20)]
Names = Annotated[list[Text], Field(min_length=1, max_length=10_000)]
Moment = Annotated[
    str, Field(max_length=50, description="ISO 8601, in UTC unless it says; or how long ago: `2h`.")
]


class Paged(Given):
    advice: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("page", "offset", "skip"), "send `next` of the page before as cursor"),
        **dict.fromkeys(("per_page", "page_size", "size"), "write limit"),
        **dict.fromkeys(("order", "order_by"), "write sort=KEY, or sort=-KEY for the reverse"),
    }
    limit: int = Field(paging.USUAL, ge=1, le=paging.LARGEST)
    cursor: str = Field("", max_length=2000, description="`next` of the page before.")


class Listed(BaseModel, Generic[T]):
    items: list[T]
    next: str | None
    total: int | None = None


def reply(page: Page[T], show: Callable[[T], Any]) -> Json:
    counted = {} if page.total is None else {"total": page.total}
    return Json({"items": [show(item) for item in page.items], "next": page.next} | counted)


def seconds_of(moment: str) -> float | None:
    if not moment:
        return None
    with suppress(ValueError, OverflowError):
        # In a query, the + of an offset that was not escaped arrives as a space.
        spelt = moment.replace(" ", "+") if "T" in moment else moment
        parsed = datetime.fromisoformat(spelt)
        return parsed.replace(
            tzinfo=parsed.tzinfo or ZoneInfo(readers_zone.get() or "UTC")
        ).timestamp()
    with suppress(UsageError):
        if not moment.replace(".", "").strip().isdigit():  # It might be seconds since 1970.
            return max(0, time.time() - parse_duration(moment))
    raise UsageError(f"{moment!r} is not a time", "Write it as 2027-01-02T15:04:05Z, or as 2h.")
