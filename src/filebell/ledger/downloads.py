"""What the ledger knows of the file behind a link or a key."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select, update

from filebell.ledger.history import Filter
from filebell.ledger.outbox import read_details
from filebell.ledger.query import Query, Transaction, arg
from filebell.ledger.tables import events, roots, watches
from filebell.text import to_name

_VERSIONS_SEARCHED = 1000


@dataclass(frozen=True)
class Home:
    """A watched folder."""

    watch: str
    tag: str
    prefix: str
    volume: dict[str, str]


@dataclass(frozen=True)
class Fate:
    """What has become of an event, and of its file."""

    location: str | None
    state: str
    finished: float | None
    rounds: int
    stays_until: float
    copies: bytes | None = None


_this_event = events.c.id == arg("id")
_owned = roots.join(watches, watches.c.id == roots.c.watch_id)

_HOME = Query(
    select(watches.c.name, watches.c.tag, roots.c.prefix, roots.c.volume)
    .select_from(_owned)
    .where(roots.c.id == arg("id")),
    "id",
)
_ROOTS = Query(select(roots.c.id).select_from(_owned).where(watches.c.name == arg("name")), "name")
_fate = select(*events.c["location", "state", "finished", "rounds", "stays_until", "copies"])
_FATE = Query(_fate.where(_this_event), "id")
_NOTE_COPIES = Query(update(events).where(_this_event).values(copies=arg("copies")), "id", "copies")
_FACTS = Query(
    select(
        *events.c["id", "root_id", "detected", "path", "size", "modified"],
        *events.c["version", "fingerprint", "details"],
    ).where(_this_event),
    "id",
)


def home_of(tx: Transaction, root_id: int) -> Home | None:
    for watch, tag, prefix, volume in tx.rows(_HOME, root_id):
        return Home(watch, tag, to_name(prefix), json.loads(volume or "{}"))
    return None


def fate_of(tx: Transaction, number: int) -> Fate | None:
    for location, *rest in tx.rows(_FATE, number):
        return Fate(location and to_name(location), *rest)
    return None


def note_copies(tx: Transaction, by_event: Mapping[int, bytes]) -> None:
    if rows := [(number, marks) for number, marks in by_event.items() if marks]:
        tx.run_many(_NOTE_COPIES, rows)


def facts_of(tx: Transaction, number: int) -> tuple[Any, ...] | None:
    """The fields of an `Announced`."""
    for row in tx.rows(_FACTS, number):
        return *row[:3], to_name(row[3]), *row[4:8], read_details(row[8])
    return None


def events_of(tx: Transaction, watch: str, path: str) -> list[int]:
    """The latest events of a file, or of the folder that it came in. Newest first."""
    numbers = []
    for (root_id,) in tx.rows(_ROOTS, watch):
        for unit in {path, path.partition("/")[0] + "/"}:
            chosen = select(events.c.id).where(
                events.c.kind != "deleted", *Filter(file=(root_id, unit)).conditions()
            )
            newest = chosen.order_by(events.c.id.desc()).limit(_VERSIONS_SEARCHED)
            numbers += [number for (number,) in tx.rows(Query(newest))]
    return sorted(numbers, reverse=True)
