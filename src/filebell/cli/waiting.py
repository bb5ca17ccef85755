"""Runs waits for the command line, and shows them on a terminal."""

import asyncio
import logging
import signal
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from filebell.cli.terminal import Terminal, fill_closed_streams
from filebell.config.logins import Logins
from filebell.config.wait import Wait
from filebell.engine import loop
from filebell.errors import Interrupted
from filebell.sources import Sources
from filebell.waiting.found import Found
from filebell.waiting.waiter import Waiter

T = TypeVar("T")

_REDRAW = 0.25


@dataclass
class Scene:
    sources: Sources
    waiters: list[Waiter] = field(default_factory=list)


async def show_wait(wait: Wait, scene: Scene) -> Found:
    scene.waiters.append(waiter := Waiter(wait, scene.sources))
    try:
        return await waiter.run()
    finally:
        scene.waiters.remove(waiter)


def run_waits(work: Callable[[Scene], Awaitable[T]], logins: Logins, quiet: bool) -> T:
    fill_closed_streams()
    terminal = Terminal(logging.WARNING if quiet else logging.INFO)
    scene = Scene(Sources(logins.connection_for))

    async def draw() -> None:
        while terminal.is_live:
            await asyncio.sleep(_REDRAW)
            terminal.draw(" | ".join(waiter.progress() for waiter in scene.waiters))

    async def main() -> T:
        working, drawing = asyncio.ensure_future(work(scene)), asyncio.create_task(draw())
        received: list[int] = []

        def interrupt(number: int) -> None:
            received.append(number)
            working.cancel()

        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, interrupt, number)
        try:
            return await working
        except asyncio.CancelledError:
            raise Interrupted(received[0]) from None
        finally:
            drawing.cancel()
            terminal.erase()
            scene.sources.close()

    return loop.run(main())
