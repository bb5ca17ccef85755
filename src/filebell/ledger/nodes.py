"""The processes that run watches."""

from dataclasses import astuple, dataclass, fields, replace

from sqlalchemy import delete, insert, select, update

from filebell.ledger import counters
from filebell.ledger.query import Query, Transaction, arg, args
from filebell.ledger.site_tables import nodes
from filebell.ledger.tables import watches


@dataclass(frozen=True, kw_only=True)
class StoredNode:
    id: str
    host: str
    pid: int
    pool: str | None = None
    workers: tuple[str, ...] = ()
    url: str | None = None
    key: str | None = None
    started: float
    seen: float = 0.0

    @property
    def name(self) -> str:
        return f"{self.host}:{self.pid}"


_FIELDS = [field.name for field in fields(StoredNode)]
_this_node = nodes.c.id == arg("id")
_ALL = Query(select(*nodes.c[tuple(_FIELDS)]).order_by(nodes.c.started))
_ADD = Query(insert(nodes).values(args(*_FIELDS)), *_FIELDS)
_BEAT = Query(update(nodes).where(_this_node).values(args("seen")), "id", "seen")
_REMOVE = Query(delete(nodes).where(_this_node), "id")
_LET_GO = Query(
    update(watches)
    .where(watches.c.node_id == arg("id"))
    .values(node_id=None, lease=watches.c.lease + 1),
    "id",
)


def read_all(tx: Transaction) -> list[StoredNode]:
    stored = (StoredNode(**dict(zip(_FIELDS, row, strict=True))) for row in tx.rows(_ALL))
    return [replace(node, workers=tuple(str(node.workers).splitlines())) for node in stored]


def beat(tx: Transaction, node: StoredNode) -> None:
    """Also adds the node: at its start, or after it was silent for long enough to be removed."""
    if not tx.run(_BEAT, node.id, tx.now()):
        row = astuple(replace(node, seen=tx.now()))
        tx.run(_ADD, *("\n".join(value) if isinstance(value, tuple) else value for value in row))
        counters.count(tx, counters.OWNERS)


def remove(tx: Transaction, node_id: str) -> None:
    tx.run(_LET_GO, node_id)
    tx.run(_REMOVE, node_id)
    counters.count(tx, counters.OWNERS)
