"""The last look at each file before its action starts."""

from filebell.engine.outcomes import Outcomes
from filebell.engine.root import Root
from filebell.engine.shift import Shift
from filebell.errors import cause
from filebell.ledger import states
from filebell.model import Delivery, Entry
from filebell.sources.base import Look

# A probe this recent still stands when an action starts.
FRESH = 0.25


async def screen(shift: Shift, deliveries: list[Delivery], outcomes: Outcomes) -> list[Delivery]:
    """Returns the events that may start. The others are held or closed."""
    stopped: set[int] = set()
    for root_id, root in shift.roots.items():
        own = [d for d in deliveries if d.origin.root_id == root_id and d.has_file]
        own = _in_doubt(root, own, shift.clock.wall())
        in_place = [delivery for delivery in own if not delivery.location]
        looks = await root.view.probe([delivery.relpath for delivery in in_place]) if own else []
        looked = list(zip(in_place, looks, strict=True))
        looked += [(d, await root.view.probe_at(d.place, d.relpath)) for d in own if d.location]
        stopped.update(d.number for d, look in looked if not _may_start(root, d, look, outcomes))
    return [d for d in deliveries if d.number not in stopped] if stopped else deliveries


def _in_doubt(root: Root, deliveries: list[Delivery], wall: float) -> list[Delivery]:
    """All but those that were probed a moment ago, and of which the kernel has said nothing."""
    root.source.read_hints()
    hints, waiting = root.source.hints, root.agenda.files
    if root.source.why_polled or root.view.has_units or root.problem or hints.lost or hints.folders:
        return deliveries
    earliest, latest = (wall - FRESH) * 1000, wall * 1000
    return [
        d
        for d in deliveries
        if not (earliest < d.detected <= latest and d.standing == "latest" and d.attempt == 1)
        or d.relpath in waiting
        or d.relpath in hints.files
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
