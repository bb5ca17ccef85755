"""The history of events, a page at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from filebell.actions import payload
from filebell.ledger import history
from filebell.ledger.history import PastEvent
from filebell.ledger.store import Ledger
from filebell.operations import story
from filebell.operations.lookup import find_watches
from filebell.operations.status import is_running
from filebell.text import iso_time

_PAGE = 2000


@dataclass(frozen=True)
class Line:
    event: PastEvent
    state: str
    story: str

    def to_dict(self) -> dict[str, Any]:
        event = self.event
        return payload.to_dict(event) | {
            "state": self.state,
            "summary": self.story,
            "finished": event.finished and iso_time(int(event.finished * 1000)),
            "moved_to": event.moved_to,
            "attempts": [
                {
                    "action": attempt.action,
                    "attempt": attempt.attempt,
                    "finished": iso_time(int(attempt.finished * 1000)),
                    "error": attempt.problem or None,
                    "output": attempt.output,
                }
                for attempt in event.attempts
            ],
        }


def pages(
    ledger: Ledger, watch_names: Sequence[str], states: Sequence[str], limit: int | None
) -> Iterator[list[Line]]:
    """The latest `limit` events, or all, oldest first."""
    watches = ledger.read(find_watches, watch_names)
    running = {watch.id for watch in watches if is_running(ledger.home, watch.id)}
    wanted = history.Filter(watch_ids=[w.id for w in watches if watch_names], states=states)
    after = ledger.read(history.number_before_latest, wanted, limit) if limit else 0
    while events := ledger.read(history.following, wanted, after, _PAGE):
        alive = [event.origin.watch_id in running for event in events]
        yield [
            Line(event, story.shown_state(event, live), story.tell(event, live, lines=1))
            for event, live in zip(events, alive, strict=True)
        ]
        after = events[-1].number
