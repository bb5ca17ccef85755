"""Watches and their roots."""

import json
import secrets
from dataclasses import dataclass

import msgspec
from sqlalchemy import insert, select, update

from filebell.config.definitions import Watch
from filebell.ledger.query import Query, Transaction, arg, args
from filebell.ledger.tables import roots, watches
from filebell.text import to_bytes, to_name


@dataclass(frozen=True)
class StoredRoot:
    id: int
    key: str
    prefix: str
    active: bool
    volume: dict[str, str] | None
    first_seen: float
    scanned: bool


@dataclass(frozen=True)
class StoredWatch:
    id: int
    name: str
    named: bool
    tag: str
    definition: Watch | None
    report: str | None
    roots: list[StoredRoot]


_this_watch = watches.c.id == arg("id")
_this_root = roots.c.id == arg("id")

_WATCHES = Query(
    select(*watches.c["id", "name", "named", "tag", "definition", "report"]).order_by(
        watches.c.name
    )
)
_ROOTS = Query(select(roots).order_by(roots.c.id))
_ADD = Query(
    insert(watches).values(args("name", "named", "tag")).returning(watches.c.id),
    *("name", "named", "tag"),
)
_TAKE = Query(
    update(watches)
    .where(_this_watch)
    .values(lease=watches.c.lease + 1, definition=arg("definition"), report=None)
    .returning(watches.c.lease),
    *("id", "definition"),
)
_LEASE = Query(select(watches.c.lease).where(_this_watch), "id")
_NUDGES = Query(select(watches.c.nudges).where(_this_watch), "id")
_NUDGE = Query(update(watches).where(_this_watch).values(nudges=watches.c.nudges + 1), "id")
_PUBLISH = Query(update(watches).where(_this_watch).values(args("report")), "id", "report")
_RETIRE_ROOTS = Query(update(roots).where(roots.c.watch_id == arg("id")).values(active=False), "id")
_NEW_ROOT = ("watch_id", "key", "prefix", "first_seen")
_ADD_ROOT = Query(
    insert(roots).values(active=True, **args(*_NEW_ROOT)).returning(roots.c.id), *_NEW_ROOT
)
_USE_ROOT = Query(
    update(roots).where(_this_root).values(active=True, **args("prefix", "volume")),
    *("id", "prefix", "volume"),
)
_SCANNED = Query(update(roots).where(_this_root).values(scanned=True), "id")


def read_all(tx: Transaction) -> list[StoredWatch]:
    by_watch: dict[int, list[StoredRoot]] = {}
    for id_, watch_id, key, prefix, active, volume, first_seen, scanned in tx.rows(_ROOTS):
        volume = json.loads(volume) if volume else None
        root = StoredRoot(
            id_, to_name(key), to_name(prefix), bool(active), volume, first_seen, bool(scanned)
        )
        by_watch.setdefault(watch_id, []).append(root)
    return [
        StoredWatch(id_, name, bool(named), tag, _read(definition), report, by_watch.get(id_, []))
        for id_, name, named, tag, definition, report in tx.rows(_WATCHES)
    ]


def _read(definition: str | None) -> Watch | None:
    return msgspec.convert(json.loads(definition), Watch) if definition else None


def add(tx: Transaction, name: str, named: bool) -> int:
    return int(tx.value(_ADD, name, named, secrets.token_hex(3)))


def add_root(tx: Transaction, watch_id: int, key: str, prefix: str, now: float) -> int:
    return int(tx.value(_ADD_ROOT, watch_id, to_bytes(key), to_bytes(prefix), now))


def take(tx: Transaction, watch_id: int, definition: Watch) -> int:
    """Makes the caller the watch's owner, and returns the lease that its writes must carry."""
    tx.run(_RETIRE_ROOTS, watch_id)
    # Only the standard encoder takes the surrogates that stand for a path's odd bytes.
    return int(tx.value(_TAKE, watch_id, json.dumps(msgspec.to_builtins(definition))))


def use_root(tx: Transaction, root_id: int, prefix: str, volume: dict[str, str]) -> None:
    tx.run(_USE_ROOT, root_id, to_bytes(prefix), json.dumps(volume))


def mark_scanned(tx: Transaction, root_id: int) -> None:
    tx.run(_SCANNED, root_id)


def lease(tx: Transaction, watch_id: int) -> int:
    return int(tx.value(_LEASE, watch_id))


def nudge(tx: Transaction, watch_id: int) -> None:
    """Tells the watch's owner that someone else has made events due."""
    tx.run(_NUDGE, watch_id)


def nudges(tx: Transaction, watch_id: int) -> int:
    return int(tx.value(_NUDGES, watch_id))


def publish(tx: Transaction, watch_id: int, report: str) -> None:
    tx.run(_PUBLISH, watch_id, report)
