"""Which nodes may run a task. Each place is the name of a queue."""

from collections import Counter
from collections.abc import Iterable

from filebell import text
from filebell.ledger import run_tasks
from filebell.ledger.nodes import StoredNode
from filebell.ledger.query import Transaction

SLOTS = 32  # Actions at once on one node, in each of its queues.
_WORK, _WAIT = "work", "wait"  # Waits have queues of their own, so that they hold no slot.


def place_of(waits: bool, worker: str | None, pool: str | None) -> str:
    where = f"worker:{worker}" if worker else f"pool:{pool}" if pool else "any:"
    return f"{_WAIT if waits else _WORK}:{where}"


ANYWHERE = place_of(False, None, None)


def has_slots(place: str) -> bool:
    return place.startswith(_WORK)


def served_by(workers: Iterable[str], pool: str | None) -> list[str]:
    if pool is None:  # It only watches.
        return []
    kinds = [(None, None), (None, pool), *((worker, None) for worker in workers)]
    return [place_of(waits, *kind) for kind in kinds for waits in (False, True)]


def served(nodes: Iterable[StoredNode]) -> set[str]:
    return {place for node in nodes for place in served_by(node.workers, node.pool)}


def why_unserved(place: str) -> str:
    _, kind, name = place.split(":", 2)
    if kind == "any":
        return "no node is up; start `filebell serve`"
    what = f"with the worker {name}" if kind == "worker" else f"of the pool {name}"
    return f"no node {what} is up; start `filebell serve --{kind} {name}`"


def stalled(tx: Transaction, living: Iterable[StoredNode]) -> list[tuple[str | None, str]]:
    """A line for each worker or pool that has work and no node, with the watch whose work it is."""
    counts, waiting = run_tasks.count_by_place(tx), Counter[tuple[str | None, str]]()
    for place in sorted(counts.keys() - served(living)):
        why, of_watches = why_unserved(place), run_tasks.count_by_watch(tx, place)
        waiting.update({(watch, why): count for watch, count in of_watches.items()})
        waiting[None, why] += counts[place] - sum(of_watches.values())
    return [
        (watch, f"{text.count(count, 'task')} waiting: {why}")
        for (watch, why), count in (+waiting).items()
    ]
