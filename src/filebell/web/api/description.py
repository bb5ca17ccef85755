"""The API's description of itself."""

import asyncio

from fastapi import Request, Response

from filebell.web.access import Viewer
from filebell.web.api.routing import api_router
from filebell.web.replies import Json

router = api_router("description")


@router.get("/openapi.json")
async def describe(_: Viewer, request: Request) -> Response:
    return Json(await asyncio.to_thread(request.app.openapi))
