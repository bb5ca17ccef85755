"""Keeps the index for searching by name filled, in the service's spare time."""

import asyncio
import time

from filebell.errors import FilebellError
from filebell.ledger import name_index
from filebell.log import log
from filebell.web.desk import Desk

_EVERY, _TIDY_EVERY = 30, 86400
_REST = 3  # Times as long as it has worked.


async def keep_index(desk: Desk) -> None:
    tidy_at, problem = 0.0, None
    while True:
        started, more = time.monotonic(), False
        try:
            more = await desk.read(name_index.fill, desk.home, tidy=started >= tidy_at)
        except (OSError, FilebellError) as error:
            if problem != str(error):
                log.warning("searching by name may be slow: %s", problem := str(error))
        else:
            tidy_at, problem = tidy_at if started < tidy_at else started + _TIDY_EVERY, None
        await asyncio.sleep(_REST * (time.monotonic() - started) if more else _EVERY)
