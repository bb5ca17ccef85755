"""The central log, and the nodes with their pools and workers."""

from collections import Counter
from pathlib import Path
from typing import Any

from fastapi import Request, Response

from filebell.config.catalogue import Catalogue
from filebell.ledger import watches
from filebell.ledger.query import Transaction
from filebell.operations import roster, search
from filebell.web.access import Viewer
from filebell.web.api.site import LogQuery
from filebell.web.console.rendering import filled_in, page_router, render
from filebell.web.desk import AtDesk

router = page_router()


@router.get("/log")
async def show_log(request: Request, _: Viewer, desk: AtDesk) -> Response:
    query = filled_in(request, LogQuery)
    page = await desk.read(search.log, query.wanted(), query.cursor, query.limit)
    return render(request, "log.html", page=page, watches=sorted(await desk.read(watches.names)))


def _nodes(tx: Transaction, catalogue: Catalogue, home: Path) -> dict[str, Any]:
    nodes = roster.nodes_of(tx, home)
    alive = [node for node in nodes if node.alive]
    flows = catalogue.workflows.values()
    tasks = [task for flow in flows for task in flow.tasks.values()]
    users = [*catalogue.actions.values(), *flows, *tasks, *(task.work for task in tasks)]
    wanted = {
        "Pool": Counter(watch.pool for watch in catalogue.watches.values() if watch.enabled),
        "Worker": Counter(filter(None, (getattr(user, "worker", None) for user in users))),
    }
    offered = {
        "Pool": Counter(node.pool for node in alive if node.pool),
        "Worker": Counter(worker for node in alive for worker in node.workers),
    }
    groups = [
        (kind, name, offered[kind][name], wanted[kind][name])
        for kind in wanted
        for name in sorted({*wanted[kind], *offered[kind]})
    ]
    return {"nodes": nodes, "groups": groups}


@router.get("/nodes")
async def show_nodes(request: Request, _: Viewer, desk: AtDesk) -> Response:
    return render(request, "nodes.html", **await desk.consult(_nodes, desk.home))
