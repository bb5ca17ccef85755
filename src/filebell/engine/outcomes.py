"""What an event does next, given how an attempt ended."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from filebell import text
from filebell.actions import gate
from filebell.actions.base import Action, Outcome
from filebell.engine.routes import NO_ACTION
from filebell.engine.shift import NEXT_RUN, Shift
from filebell.ledger import files, outbox, states
from filebell.ledger.query import Row, Transaction
from filebell.log import log
from filebell.model import ALERTS, RENAME_GRACE, Delivery


@dataclass
class Endings:
    """Attempts that have ended, and are not in the ledger yet."""

    finished: list[Delivery] = field(default_factory=list)
    advanced: list[Delivery] = field(default_factory=list)
    dropped: list[Delivery] = field(default_factory=list)
    attempts: list[Row] = field(default_factory=list)

    def store(self, tx: Transaction, wall: float) -> None:
        if self.finished:
            outbox.finish(tx, self.finished, wall)
        if self.advanced:
            outbox.advance(tx, states.RUNNING, self.advanced, wall)
        if self.attempts:
            outbox.add_attempts(tx, self.attempts)
        for d in self.dropped:
            files.forget_if_at(tx, d.origin.root_id, d.relpath, d.number)


class Outcomes:
    def __init__(self, shift: Shift) -> None:
        self._shift, self._routes = shift, shift.routes
        self.endings = Endings()

    def hold(self, delivery: Delivery, reason: str) -> None:
        """Its file is not as it was. The tracker will find out what that means."""
        delivery.due_at, delivery.note = self._shift.recheck_time(delivery.detected), reason
        self._end(delivery, states.DUE, started=False)

    def close(self, delivery: Delivery, state: str, reason: str) -> None:
        delivery.note = reason
        self._end(delivery, state, started=False)

    def drop(self, delivery: Delivery, reason: str) -> None:
        """Closes the event and forgets its file, which fires anew if it is ever wanted again."""
        self.endings.dropped.append(delivery)
        self.close(delivery, states.GONE, reason)

    def _end(self, delivery: Delivery, state: str, started: bool = True) -> None:
        delivery.state = state
        delivery.attempt -= not started
        self.endings.advanced.append(delivery)

    def conclude(self, action: Action, deliveries: Sequence[Delivery], outcome: Outcome) -> None:
        if outcome.result in ("interrupted", "unstarted"):
            for delivery in deliveries:
                self._end(delivery, states.DUE, started=outcome.result == "interrupted")
            return
        in_company = action.key in self._routes.in_company
        if outcome.problem or outcome.output or in_company:
            wall, kept = self._shift.clock.wall(), (outcome.problem, outcome.output)
            # What a batch printed as it succeeded is kept once, with its first event.
            is_each = outcome.problem or in_company or (action.effort.batch or 1) == 1
            noted = deliveries if is_each else deliveries[:1]
            self.endings.attempts += [(d.number, action.key, d.attempt, wall, *kept) for d in noted]
        if outcome.result == "outage":
            self._wait_out(action, deliveries, outcome)
            return
        action.gate.open(self._shift.clock.now())
        if outcome.result == "failed":
            for delivery in deliveries:
                self._fail(action, delivery, outcome)
        elif action.key in self._routes.always_last and not self._shift.watch.after:
            self.endings.finished += deliveries
            self._say_handled(deliveries)
        else:
            for delivery in deliveries:
                self._go_on(action, delivery)

    def _go_on(self, action: Action, delivery: Delivery) -> None:
        if action.key:
            delivery.succeeded += action.key + "\n"
        else:
            delivery.attempt -= 1
        delivery.action = self._routes.next_action(delivery.kind, delivery.succeeded)
        delivery.failures, delivery.outages, delivery.note = 0, 0, None
        if delivery.action:
            if action.key:  # Each action counts its own attempts, and a replay's go on upwards.
                delivery.attempt = delivery.attempt - 1 if delivery.replayed else 0
            self._end(delivery, states.DUE)
        elif self._shift.watch.after and delivery.succeeded and _has_its_file(delivery):
            self._put_away(delivery, states.MOVING)
        else:
            self._end(delivery, states.DONE)
            self._say_handled([delivery])

    def _say_handled(self, deliveries: Sequence[Delivery]) -> None:
        self._shift.count(done=sum(delivery.kind not in ALERTS for delivery in deliveries))
        if log.isEnabledFor(logging.DEBUG):
            for delivery in deliveries:
                log.debug("%s %s: handled", delivery.kind, delivery.relpath)

    def _put_away(self, delivery: Delivery, state: str) -> None:
        now = self._shift.clock.now()
        if delivery.stays_until > now:
            delivery.due_at = min(delivery.stays_until, now + RENAME_GRACE)
        delivery.action, delivery.failures, delivery.outages = NO_ACTION, 0, 0
        self._end(delivery, state)

    def _wait_out(self, action: Action, deliveries: Sequence[Delivery], outcome: Outcome) -> None:
        shift, now = self._shift, self._shift.clock.now()
        said = f"{_subject(deliveries[0])} failed with {outcome.problem}"
        if shift.once:
            shift.troubles += len(deliveries)
            log.error("%s; it is left for the next run", said)
        else:
            say = log.warning if action.gate.is_open else log.debug
            action.gate.shut(now, outcome.retry_after)
            say("%s; trying again in %s", said, text.duration(action.gate.opens_at - now))
        for delivery in deliveries:
            delivery.failures, delivery.note = delivery.failures + 1, None
            delivery.outages += 1
            if shift.once:
                delivery.due_at = NEXT_RUN
            elif delivery.failures > gate.TRIES_IN_ORDER:
                delivery.due_at = shift.backoff_time(delivery.failures, gate.LONGEST_PAUSE)
            self._end(delivery, states.DUE)

    def _fail(self, action: Action, delivery: Delivery, outcome: Outcome) -> None:
        shift = self._shift
        delivery.failures += 1
        delivery.note = None
        said = f"{_subject(delivery)} failed with {outcome.problem}"
        if (refusals := delivery.failures - delivery.outages) <= action.effort.retries:
            delivery.due_at = shift.backoff_time(refusals)
            wait = text.duration(delivery.due_at - shift.clock.now())
            (log.info if shift.once else log.warning)("%s; trying again in %s", said, wait)
            self._end(delivery, states.DUE)
        else:
            shift.troubles += 1
            shift.count(failed=1)
            log.error("%s; to try again, run: filebell retry %s", said, delivery.id)
            if shift.watch.after_failure and _has_its_file(delivery) and not delivery.location:
                self._put_away(delivery, states.PARKING)
            else:
                self._end(delivery, states.FAILED)


def _subject(delivery: Delivery) -> str:
    return f"the {delivery.kind} alert" if delivery.kind in ALERTS else delivery.relpath


def _has_its_file(delivery: Delivery) -> bool:
    return delivery.has_file and not delivery.replayed
