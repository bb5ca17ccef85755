"""Which nodes are alive."""

import time
from pathlib import Path

from filebell import text
from filebell.config.values import DAY
from filebell.engine.locks import NodeLock
from filebell.ledger import nodes
from filebell.ledger.nodes import StoredNode
from filebell.ledger.query import Transaction

BEAT = 2.0
LEASE = 10.0
_SILENT_FOR = 15.0


def living(tx: Transaction, home: Path) -> list[StoredNode]:
    """A lock on this machine tells of a death at once. Between machines, silence does."""
    now = tx.now()
    return [node for node in nodes.read_all(tx) if _is_alive(node, home, now, tx.is_shared)]


def _is_alive(node: StoredNode, home: Path, now: float, shared: bool) -> bool:
    held = NodeLock(home, node.id).is_held()
    return held is not False and now - node.seen < LEASE if shared else bool(held)


def bury(tx: Transaction, home: Path) -> None:
    """Removes the nodes that will not come back. One that is only silent may."""
    now = tx.now()
    for node in nodes.read_all(tx):
        lock = NodeLock(home, node.id)
        held = lock.is_held()
        if held is False or (now - node.seen > DAY if tx.is_shared else not held):
            nodes.remove(tx, node.id)
            lock.remove()


def why_stalled(home: Path, node_id: str) -> str | None:
    try:
        beat, note = NodeLock(home, node_id).last_words()
    except FileNotFoundError:
        return None
    silent = time.time() - beat > _SILENT_FOR
    return note or (f"no sign of life since {text.moment(beat)}; is it paused?" if silent else None)
