"""The last look at each file before its action starts."""

from filebell.engine.outcomes import Outcomes
from filebell.engine.root import Root
from filebell.engine.shift import Shift
from filebell.errors import cause
from filebell.ledger import states
from filebell.model import Delivery, Entry
from filebell.sources.base import Look


async def screen(shift: Shift, deliveries: list[Delivery], outcomes: Outcomes) -> list[Delivery]:
    """Returns the events that may start. The others are held or closed."""
    looks: dict[int, Look] = {}
    for root_id, root in shift.roots.items():
        own = [d for d in deliveries if d.origin.root_id == root_id and d.kind != "deleted"]
        in_place = [delivery for delivery in own if not delivery.location]
        found = await root.view.probe([delivery.relpath for delivery in in_place])
        looks.update(zip([delivery.number for delivery in in_place], found, strict=True))
        for delivery in own:
            if delivery.location:
                looks[delivery.number] = await root.view.probe_at(delivery.place, delivery.relpath)
    return [
        d
        for d in deliveries
        if d.kind == "deleted"
        or _may_start(shift.roots[d.origin.root_id], d, looks[d.number], outcomes)
    ]


def _may_start(root: Root, delivery: Delivery, look: Look, outcomes: Outcomes) -> bool:
    if root.problem:
        outcomes.hold(delivery, "its folder is unavailable")
    elif isinstance(look, OSError):
        outcomes.hold(delivery, f"its file cannot be read: {cause(look)}")
    elif look and look.writer == "open":
        outcomes.hold(delivery, "its file is open for writing again")
    elif delivery.replayed:
        return True
    elif delivery.location:
        return _may_start_parked(delivery, look, outcomes)
    elif delivery.standing == "replaced":
        outcomes.close(delivery, states.SUPERSEDED, "a newer version came")
    elif delivery.standing == "forgotten":
        # An earlier action may have taken the file away, and the later ones are still owed.
        if delivery.succeeded and look is None:
            return True
        outcomes.close(delivery, states.GONE, "its file went away first")
    elif not root.view.selects(delivery.relpath):
        outcomes.drop(delivery, "the watch's patterns no longer take it")
    elif look is None:
        if delivery.succeeded:
            return True
        outcomes.hold(delivery, "its file is missing")
    elif root.is_unchanged(delivery, look):
        return True
    else:
        outcomes.hold(delivery, "its file has changed")
    return False


def _may_start_parked(delivery: Delivery, look: Entry | None, outcomes: Outcomes) -> bool:
    if look is None:
        outcomes.close(delivery, states.GONE, f"its file is no longer at {delivery.location}")
        return False
    # Whoever retries a file may have mended it first.
    delivery.version, delivery.fingerprint = look.version, look.fingerprint
    delivery.size, delivery.modified = look.size, look.modified
    return True
