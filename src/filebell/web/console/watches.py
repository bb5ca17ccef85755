"""The list of watches, and one watch's page."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastapi import Request, Response

from filebell.config.catalogue import Catalogue
from filebell.config.served import Expectation
from filebell.ledger import watches
from filebell.ledger.query import Transaction
from filebell.model import ALERTS, KINDS
from filebell.operations import listing, search
from filebell.operations.status import statuses
from filebell.service.expectations import next_deadline
from filebell.web.access import Viewer
from filebell.web.api.definition_queries import WatchQuery
from filebell.web.console.chart import chart
from filebell.web.console.rendering import filled_in, page_router, render
from filebell.web.desk import AtDesk

router = page_router()

_LATEST_FILES, _NEXT_TIMES = 10, 3


def next_times(expected: Expectation, timezone: str | None) -> list[float]:
    times = [time.time()]
    for _ in range(_NEXT_TIMES if expected.by else 0):
        if (following := next_deadline(expected, timezone, times[-1])) == float("inf"):
            break
        times.append(following)
    return times[1:]


def _list(tx: Transaction, catalogue: Catalogue, home: Path, query: WatchQuery) -> dict[str, Any]:
    served = catalogue.watches.values()
    places = {path.source for watch in served for path in watch.watch.paths}
    choice = replace(query.choice(), capped=True)
    page = listing.page(tx, catalogue, home, "watches", choice, query.cursor, query.limit)
    has_more = len(page.items) != page.total
    return {
        "page": page,
        "everyone": listing.names(tx, catalogue, home, "watches", choice) if has_more else [],
        "catalogue": catalogue,
        "choices": {
            "status": (*listing.WATCH_STATES, *listing.CONDITIONS),
            "action": sorted(catalogue.actions),
            "event": (*KINDS, *ALERTS),
            "owner": sorted({watch.owner for watch in served} - {""}),
            "source": sorted({"local" if p[0] == "/" else p.partition(":")[0] for p in places}),
        },
    }


@router.get("/watches")
async def list_watches(request: Request, _: Viewer, desk: AtDesk) -> Response:
    query = filled_in(request, WatchQuery)
    return render(request, "watches.html", **await desk.consult(_list, desk.home, query))


def _one(tx: Transaction, catalogue: Catalogue, home: Path, name: str, span: str) -> dict[str, Any]:
    stored = watches.read_some(tx, [name])
    # One that was started with `filebell watch` has a history and no definition here.
    is_defined = ("watches", name) in catalogue.documents or not stored
    document = listing.find(catalogue, "watches", name) if is_defined else None
    served = catalogue.watches.get(name)
    return {
        "document": document,
        "served": served,
        "status": statuses(tx, home, [name], totals=False, most=listing.MOST_COUNTED)[0],
        "expectations": [(e, next_times(e, served.watch.timezone)) for e in served.expect]
        if served
        else [],
        "chart": chart(tx, span, [watch.id for watch in stored] or [-1]),
        "latest": search.events(
            tx, home, search.Search(watches=[name], kinds=KINDS), limit=_LATEST_FILES
        ).items,
    }


@router.get("/watches/{name:path}")
async def show_watch(
    request: Request, _: Viewer, desk: AtDesk, name: str, span: str = ""
) -> Response:
    return render(
        request, "watch.html", name=name, **await desk.consult(_one, desk.home, name, span)
    )
