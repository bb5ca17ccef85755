"""Events that tell of trouble: `failed`, `late` and `unavailable`.

Each is recorded in the transaction that notes the trouble, so it fires once whatever happens.
Call `Shift.send_alerts` after the commit.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from filebell.engine.shift import Shift
from filebell.ledger import history, outbox, states
from filebell.ledger.query import Transaction
from filebell.model import KINDS, Delivery, Details, Origin
from filebell.text import inert


def of_folder(
    tx: Transaction, shift: Shift, origin: Origin, kind: str, name: str = "", **facts: str
) -> None:
    now = int(shift.clock.wall() * 1e9)
    about = Delivery(0, origin, name, kind, b"", b"", 0, now, 0, 0.0, states.DUE, "", 0)
    _record(tx, shift, kind, [(about, facts)])


def of_failures(tx: Transaction, shift: Shift, failed: Sequence[Delivery]) -> None:
    """An alert that fails raises no other."""
    if not shift.routes.next_action("failed"):
        return
    alerts = []
    for delivery in [delivery for delivery in failed if delivery.kind in KINDS]:
        last = history.attempts_of(tx, delivery.number)[-1]
        error = f"{last.action} failed with {last.problem}"
        facts = {"error": error, "action": last.action, "output": last.output}
        alerts.append((delivery, facts | {"failed_id": delivery.id}))
    _record(tx, shift, "failed", alerts)


def _record(
    tx: Transaction, shift: Shift, kind: str, alerts: Sequence[tuple[Delivery, dict[str, str]]]
) -> None:
    wall, action = shift.clock.wall(), shift.routes.next_action(kind)
    deliveries = [
        replace(
            about, number=number, kind=kind, detected=int(wall * 1000), stays_until=0.0,
            state=states.DUE, action=action, attempt=0,
            details=Details(
                members=about.details.members if about.details else [],
                facts=facts | {key: inert(facts[key]) for key in facts.keys() - {"output"}},
            ),
        )
        for number, (about, facts) in enumerate(alerts, outbox.next_id(tx, wall))
    ]  # fmt: skip
    outbox.add(tx, deliveries, {})
