"""The event that Python code is given."""

import posixpath
from dataclasses import dataclass
from datetime import datetime
from typing import Any, BinaryIO, Protocol

from filebell.actions import payload
from filebell.actions.base import DONE, Outcome, Site
from filebell.errors import FilebellError, Unavailable, cause
from filebell.model import Delivery
from filebell.text import utc


class Giver(Protocol):
    """What hands an event to the user's code."""

    site: Site

    def settle(self, delivery: Delivery, outcome: Outcome) -> bool:
        """Says whether the event was still the user's to settle."""


class NoDownload(ConnectionError):
    """The file's server is out of reach, which is no failure of the code that wanted it."""


@dataclass(frozen=True, slots=True)
class File:
    """One file of a folder unit."""

    path: str
    relpath: str
    name: str
    size: int
    modified: datetime


class Event:
    """One version of one file. Names hold any bytes, as `os.listdir` gives them."""

    __slots__ = ("_delivery", "_giver", "attempt")

    def __init__(self, delivery: Delivery, giver: Giver) -> None:
        self._delivery, self._giver = delivery, giver
        self.attempt = delivery.attempt
        """1 at first, and higher when the same event comes again."""

    @property
    def id(self) -> str:
        return self._delivery.id

    @property
    def watch(self) -> str:
        return self._delivery.origin.watch

    @property
    def event(self) -> str:
        """`created`, `modified` or `deleted`. An action may also get an alert, or `task`."""
        return self._delivery.kind

    @property
    def path(self) -> str:
        return self._delivery.path

    @property
    def relpath(self) -> str:
        return self._delivery.relpath.rstrip("/")

    @property
    def name(self) -> str:
        return self.relpath.rpartition("/")[2]

    @property
    def size(self) -> int:
        return self._delivery.size

    @property
    def modified(self) -> datetime:
        return utc(self._delivery.modified // 1_000_000)

    @property
    def detected(self) -> datetime:
        return utc(self._delivery.detected)

    @property
    def files(self) -> list[File] | None:
        """The files of a folder unit, or None for a single file."""
        if not self._delivery.relpath.endswith("/"):
            return None
        return [
            File(path, relpath, posixpath.basename(relpath), size, utc(modified // 1_000_000))
            for path, relpath, size, modified in payload.members(self._delivery)
        ]

    @property
    def error(self) -> str | None:
        """What is wrong, if the event is `failed`, `late` or `unavailable`."""
        details = self._delivery.details
        return details.facts.get("error") if details else None

    @property
    def parameters(self) -> dict[str, str]:
        """Those of the run, if the action is a workflow's task."""
        details = self._delivery.details
        return dict(details.parameters) if details else {}

    def to_dict(self) -> dict[str, Any]:
        """What `filebell watch` prints as JSON."""
        return payload.to_dict(self._delivery)

    def open(self, file: File | None = None) -> BinaryIO:
        """Opens the file for reading, or one of `files`."""
        delivery = self._delivery
        source = self._giver.site.sources.get(delivery.origin.root_id)
        if source is None or not delivery.relpath:
            raise FileNotFoundError(f"this {self.event} event has no file to open")
        if file is None and delivery.relpath.endswith("/"):
            raise IsADirectoryError(f"{self.path} is a folder: pass one of event.files to open()")
        below = file.relpath[len(self.relpath) :] if file else ""
        try:
            return source.open(delivery.place + below)
        except (ConnectionError, TimeoutError, Unavailable) as error:
            raise NoDownload(f"no download ({cause(error)})") from error

    def done(self) -> None:
        """Counts the event as handled now, so that leaving the loop does not repeat it."""
        self._giver.settle(self._delivery, DONE)

    def fail(self, why: object = "") -> None:
        """Counts the event as failed. `retries` and `failed_to` apply, and `explain` says why."""
        outcome = Outcome("failed", "event.fail()", storable(str(why))[-4096:])
        if not self._giver.settle(self._delivery, outcome):
            raise FilebellError(
                f"the event for {self.relpath} is already settled",
                "Call fail() before done(), and before the loop asks for the next event.",
            )

    def __repr__(self) -> str:
        return f"<Event {self.id} {self.event} {self.path!r} attempt={self.attempt}>"


def storable(words: str) -> str:
    """What a user's code says may quote a name that is not UTF-8."""
    return words.encode(errors="backslashreplace").decode().replace("\0", "\ufffd")
