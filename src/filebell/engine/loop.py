"""Runs a coroutine on the fastest event loop that is installed."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def run(work: Coroutine[Any, Any, T]) -> T:
    try:
        from uvloop import new_event_loop
    except ImportError:
        loop = asyncio.new_event_loop()
    else:
        loop = new_event_loop()
    # Not asyncio.run, which would wait for every thread, even one stuck on a dead mount.
    try:
        return loop.run_until_complete(work)
    finally:
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()
