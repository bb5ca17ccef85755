"""How each list of definitions can be filtered and sorted."""

from typing import Any, Final, Literal

from pydantic import Field

from filebell.operations import listing
from filebell.operations.listing import Choice
from filebell.web.api.events import Kind
from filebell.web.api.lists import Paged, Several, Text

WatchStatus = Literal[(*listing.WATCH_STATES, *listing.CONDITIONS)]  # type: ignore[valid-type]

_FILTERS = {
    "q": "text",
    "type": "types",
    "source": "types",
    "action": "actions",
    "connection": "connections",
    "event": "events",
    "owner": "owners",
    "pool": "pools",
    "status": "statuses",
}


def _sort(*keys: str) -> Any:
    return Literal[tuple(sign + key for key in ("name", *keys) for sign in ("", "-"))]


class _Query(Paged):
    name: Text = Field("", description="Any part of it.")
    q: Text = Field("", description="Any part of the name, the description or a location.")

    def choice(self) -> Choice:
        given = self.model_dump(exclude={"limit", "cursor"})
        return Choice(**{_FILTERS.get(key, key): value for key, value in given.items()})


class TypedQuery(_Query):
    type: Several[Text] = Field([], description="Such as `sftp`, or `http`.")
    sort: _sort("type") = "name"  # type: ignore[valid-type]


class WorkflowQuery(_Query):
    enabled: bool | None = None
    action: Several[Text] = Field([])
    connection: Several[Text] = Field([])
    sort: _sort() = "name"  # type: ignore[valid-type]


class WatchQuery(WorkflowQuery):
    status: Several[WatchStatus] = Field([])
    event: Several[Kind] = Field([])
    owner: list[Text] = Field([], max_length=20)
    pool: Several[Text] = Field([])
    source: Several[Text] = Field([], description="`local`, `sftp`, `s3` and so on.")
    sort: _sort("type", "owner", "pool", *listing.BY_STATUS) = "name"  # type: ignore[valid-type]


QUERIES: Final = {
    "connections": TypedQuery,
    "actions": TypedQuery,
    "watches": WatchQuery,
    "workflows": WorkflowQuery,
}
