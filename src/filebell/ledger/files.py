"""The recorded version of each file in place."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from sqlalchemy import delete, insert, select, update

from filebell.ledger.query import Query, Row, Transaction, among, arg, args
from filebell.ledger.tables import events, files
from filebell.model import Entry
from filebell.text import to_bytes, to_name

# No name holds more than 255 bytes in a row without a slash, so this sorts after every path.
LAST_PATH = b"\xff" * 300
PAGE = 8192
LONGEST_SHARED_PATH = 2600  # Bytes. An entry of an index in PostgreSQL takes 2,704.
TOO_LONG = f"its path is longer than {LONGEST_SHARED_PATH:,} bytes, too long for PostgreSQL"


class Record(Struct, gc=False):
    """A file's record, with its latest event unless it has none or that has been pruned."""

    version: bytes
    fingerprint: bytes
    size: int
    modified: int
    misses: int
    missing_since: float | None
    gone: bool
    event_id: int | None
    kind: str | None
    state: str | None
    attempt: int | None
    succeeded: str | None
    replayed: bool | None
    stays_until: float | None
    details: bytes | None


_VERSION = ("version", "fingerprint", "size", "modified")
_in_root = files.c.root_id == arg("root")
_this_file = _in_root & (files.c.path == arg("path"))
_with_event = files.outerjoin(events, events.c.id == files.c.event_id)
_record = *files.c[Record.__struct_fields__[:8]], *events.c[Record.__struct_fields__[8:]]

_FIND = Query(select(*_record).select_from(_with_event).where(_this_file), "root", "path")
_FIND_ALL = Query(
    select(files.c.path, *_record)
    .select_from(_with_event)
    .where(_in_root, among(files.c.path, "paths")),
    *("root", "paths"),
)
_AT_ONCE = 32
_PATHS = [f"path{place}" for place in range(_AT_ONCE)]
_WHICH = Query(
    select(files.c.path).where(_in_root, files.c.path.in_([arg(name) for name in _PATHS])),
    *("root", *_PATHS),
)
_BETWEEN = Query(
    select(*files.c["path", "version", "misses"])
    .where(_in_root, files.c.path > arg("after"), files.c.path <= arg("last"))
    .order_by(files.c.path)
    .limit(PAGE),
    *("root", "after", "last"),
)
_HANDLED = Query(
    select(files.c.path)
    .select_from(_with_event)
    .where(_in_root, files.c.path > arg("after"), files.c.event_id.is_not(None))
    .where(events.c.id.is_(None) | (events.c.state == "done"), files.c.misses == 0)
    .order_by(files.c.path)
    .limit(PAGE),
    *("root", "after"),
)
_ADD = Query(
    insert(files).values(root_id=arg("root"), **args("path", *_VERSION)), "root", "path", *_VERSION
)
_ADD_FOR_EVENTS = Query(
    insert(files).from_select(
        ["root_id", "path", *_VERSION, "event_id"],
        select(*events.c[("root_id", "path", *_VERSION, "id")]).where(
            events.c.id.between(arg("first"), arg("last"))
        ),
    ),
    *("first", "last"),
)
_AMEND = Query(
    update(files)
    .where(_this_file)
    .values(misses=0, missing_since=None, gone=False, **args(*_VERSION)),
    *("root", "path", *_VERSION),
)
_MISSING = ("misses", "missing_since", "gone", "event_id")
_MISS = Query(update(files).where(_this_file).values(args(*_MISSING)), "root", "path", *_MISSING)
_LEAVE_EVENT = Query(
    update(events)
    .where(events.c.id == select(files.c.event_id).where(_this_file).scalar_subquery())
    .values(past=True),
    *("root", "path"),
)
_FORGET = Query(delete(files).where(_this_file), "root", "path")
_FORGET_EVENT = Query(
    delete(files).where(_this_file, files.c.event_id == arg("event")), "root", "path", "event"
)


def find(tx: Transaction, root_id: int, paths: Iterable[str]) -> dict[str, Record]:
    names = {to_bytes(path): path for path in paths}
    keys = list(names)
    if tx.is_shared:  # One round trip for all.
        found = tx.rows(_FIND_ALL, root_id, keys) if keys else []
        return {names[key]: Record(*record) for key, *record in found}
    # In a burst few of the paths have a record, so they are asked for many at a time.
    if len(keys) > _AT_ONCE // 4:
        keys += keys[-1:] * (-len(keys) % _AT_ONCE)
        lots = (map(bytearray, keys[at : at + _AT_ONCE]) for at in range(0, len(keys), _AT_ONCE))
        keys = [key for lot in lots for (key,) in tx.rows(_WHICH, root_id, *lot)]
    return {names[key]: Record(*row) for key in keys for row in tx.rows(_FIND, root_id, key)}


def fits(path: str) -> bool:
    """Whether PostgreSQL could record it."""
    return len(to_bytes(path)) <= LONGEST_SHARED_PATH


def between(tx: Transaction, root_id: int, after: bytes, last: bytes) -> list[Row]:
    """Up to a page of (path, version, misses), in the order of a listing."""
    return tx.rows(_BETWEEN, root_id, after, last)


def handled(tx: Transaction, root_id: int, after: str) -> list[str]:
    """Up to a page of the files whose actions succeeded."""
    return [to_name(path) for (path,) in tx.rows(_HANDLED, root_id, to_bytes(after))]


def add(tx: Transaction, root_id: int, entries: Sequence[Entry]) -> None:
    """Records files that get no event."""
    fitting = [entry for entry in entries if fits(entry.path)] if tx.is_shared else entries
    tx.run_many(_ADD, _versions(root_id, fitting))


def add_for_events(tx: Transaction, first_id: int, last_id: int) -> None:
    """Records the files of new events. The primary key refuses a second event for a new file."""
    tx.run(_ADD_FOR_EVENTS, first_id, last_id)


def amend(tx: Transaction, root_id: int, entries: Sequence[Entry]) -> None:
    """Notes new metadata for files whose content is as recorded."""
    tx.run_many(_AMEND, _versions(root_id, entries))


def mark_missing(tx: Transaction, root_id: int, path: str, record: Record) -> None:
    values = record.misses, record.missing_since, record.gone, record.event_id
    if record.gone:
        tx.send(_LEAVE_EVENT, root_id, to_bytes(path))
    tx.send(_MISS, root_id, to_bytes(path), *values)


def forget(tx: Transaction, root_id: int, paths: Iterable[str]) -> None:
    keys = [(root_id, to_bytes(path)) for path in paths]
    tx.run_many(_LEAVE_EVENT, keys)
    tx.run_many(_FORGET, keys)


def forget_if_at(tx: Transaction, root_id: int, path: str, event_id: int) -> None:
    """Forgets a file, unless a later version has been recorded since that event."""
    tx.send(_LEAVE_EVENT, root_id, to_bytes(path))
    tx.send(_FORGET_EVENT, root_id, to_bytes(path), event_id)


def _versions(root_id: int, entries: Sequence[Entry]) -> list[Row]:
    return [
        (root_id, to_bytes(e.path), e.version, e.fingerprint, e.size, e.modified) for e in entries
    ]
