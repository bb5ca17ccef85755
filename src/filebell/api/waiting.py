"""`wait` and `await_file`."""

import asyncio
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Unpack

from filebell.config.logins import Logins
from filebell.config.options import check_keywords
from filebell.config.parsers import Location, flatten
from filebell.config.wait import WaitOptions, read_wait
from filebell.engine import loop
from filebell.sources import Sources
from filebell.waiting.found import Found
from filebell.waiting.waiter import Waiter


async def await_file(
    *paths: Location | Iterable[Location], **options: Unpack[WaitOptions]
) -> Found:
    """The same as `wait`, for asyncio."""
    check_keywords(options, WaitOptions)
    logins = Logins(options)
    sources = Sources(logins.connection_for)
    try:
        return await Waiter(read_wait(flatten(paths), options, logins, time.time()), sources).run()
    finally:
        sources.close()


def wait(*paths: Location | Iterable[Location], **options: Unpack[WaitOptions]) -> Found:
    """Blocks until every path has a complete file, or with `deleted=True`, has none left.

        path = filebell.wait("/data/in/POS_*.csv", timeout="2h").path

    Raises `TimeoutError`, saying what it last saw, or `UsageError` if an option is wrong.
    """
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # As in a notebook, where this thread's loop is taken.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(lambda: wait(*paths, **options)).result()
    return loop.run(await_file(*paths, **options))
