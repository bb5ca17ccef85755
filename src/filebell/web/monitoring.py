"""`/healthz`."""

from fastapi import APIRouter, Response

from filebell.web.access import OPEN
from filebell.web.desk import AtDesk
from filebell.web.replies import Json

router = APIRouter(tags=["monitoring"])


@router.get("/healthz", dependencies=[OPEN], responses={503: {"description": "It is not well."}})
async def health(desk: AtDesk) -> Response:
    """Whether this node works. It is open, so it does not say why not."""
    return Json({"status": "unhealthy"}, 503) if desk.health() else Json({"status": "ok"})
