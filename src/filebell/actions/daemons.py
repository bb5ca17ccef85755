"""Threads for users' code, which may never return and must not keep the process from ending."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class _Daemons(ThreadPoolExecutor):
    """At exit, Python waits for the threads of a real pool."""

    def submit(self, work: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(work(*arguments, **options))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, name="filebell function", daemon=True).start()
        return future


DAEMONS = _Daemons()


async def in_daemon(work: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.wrap_future(DAEMONS.submit(work, *arguments))
