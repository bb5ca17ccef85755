"""The lists of connections and actions: the parts that watches and workflows are made of."""

from fastapi import Request, Response

from filebell.config.catalogue import Section
from filebell.operations import definitions, listing
from filebell.web.access import Viewer
from filebell.web.api.definition_queries import TypedQuery
from filebell.web.console.rendering import filled_in, page_router, render
from filebell.web.desk import AtDesk, Desk

router = page_router()


async def _list(request: Request, desk: Desk, section: Section) -> Response:
    query, site = filled_in(request, TypedQuery), await desk.catalogue()
    page = await desk.consult(
        listing.page, desk.home, section, query.choice(), query.cursor, query.limit
    )
    within = (document for document in site.documents.values() if document.section == section)
    types = {document.name: "".join(listing.types(site, document)) for document in within}
    shown = {entry.document.name: definitions.shown(entry.document) for entry in page.items}
    return render(request, f"{section}.html", page=page, site=site, types=types, shown=shown)


@router.get("/connections")
async def list_connections(request: Request, _: Viewer, desk: AtDesk) -> Response:
    return await _list(request, desk, "connections")


@router.get("/actions")
async def list_actions(request: Request, _: Viewer, desk: AtDesk) -> Response:
    return await _list(request, desk, "actions")
