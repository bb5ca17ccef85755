"""Makes failed or finished events due again."""

from collections import Counter
from collections.abc import Sequence

from filebell.errors import UsageError
from filebell.ledger import history, states, watches
from filebell.ledger.history import PastEvent
from filebell.ledger.query import Transaction
from filebell.operations.lookup import find_event, find_watches

Counts = Counter[tuple[int, str]]  # How many events were made due, by their watch's id and name.


def retry(tx: Transaction, event_ids: Sequence[str], watch_names: Sequence[str]) -> Counts:
    """With no ids: every failed event of the named watches, or of all."""
    chosen = find_watches(tx, watch_names)
    counts = Counts(
        {
            (w.id, w.name): history.retry_all(tx, w.id) + history.hurry_all(tx, w.id)
            for w in chosen
            if not event_ids
        }
    )
    for event in _events(tx, event_ids, states.FAILED):
        if event.origin.watch_id not in {watch.id for watch in chosen}:
            raise UsageError(f"{event.id} is of the watch {event.origin.watch!r}", "Drop --watch.")
        history.retry(tx, event.number)
        counts[event.origin.watch_id, event.origin.watch] += 1
    return _nudge(tx, counts)


def replay(tx: Transaction, event_ids: Sequence[str]) -> Counts:
    counts = Counts()
    with_commands = {w.id for w in find_watches(tx) if w.definition and w.definition.command}
    for event in _events(tx, event_ids, states.DONE):
        if event.note == "deleted" and event.origin.watch_id in with_commands:
            raise UsageError(f"the file of {event.id} has been deleted", "Have it sent again.")
        history.replay(tx, event)
        counts[event.origin.watch_id, event.origin.watch] += 1
    return _nudge(tx, counts)


def _events(tx: Transaction, event_ids: Sequence[str], state: str) -> list[PastEvent]:
    events = {event.id: event for event in (find_event(tx, given) for given in event_ids)}
    for event in events.values():
        backing_off = state == states.FAILED and event.state == states.DUE and event.attempts
        if event.state != state and not backing_off:
            raise _wrong_state(event)
    return list(events.values())


def _wrong_state(event: PastEvent) -> UsageError:
    match event.state:
        case states.DONE:
            return UsageError(f"{event.id} succeeded", f"To repeat it: filebell replay {event.id}")
        case states.FAILED:
            return UsageError(f"{event.id} failed", f"To try again: filebell retry {event.id}")
        case states.SUPERSEDED | states.GONE:
            return UsageError(
                f"{event.id} cannot run again: {event.note}", "`filebell log` has the later events."
            )
    return UsageError(f"{event.id} has not finished", "Wait for it; `filebell status` shows why.")


def _nudge(tx: Transaction, counts: Counts) -> Counts:
    for watch_id, _ in +counts:
        watches.nudge(tx, watch_id)
    return +counts
