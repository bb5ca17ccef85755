"""What a task sleeps on: a ring from another task, or a time."""

import asyncio
import math


class Alarm:
    def __init__(self) -> None:
        self._rung = False
        self._sleeper: asyncio.Future[None] | None = None

    def ring(self) -> None:
        self._rung = True
        if self._sleeper and not self._sleeper.done():
            self._sleeper.set_result(None)

    async def wait(self, seconds: float = math.inf) -> None:
        """Returns at the first ring since the last wait. Always lets other tasks run."""
        if self._rung or seconds <= 0:
            await asyncio.sleep(0)
        else:
            loop = asyncio.get_running_loop()
            self._sleeper = loop.create_future()
            # uvloop rounds delays to milliseconds, and waking early would mean spinning.
            timer = loop.call_later(seconds + 0.001, self.ring) if seconds < math.inf else None
            try:
                await self._sleeper
            finally:
                self._sleeper = None
                if timer:
                    timer.cancel()
        self._rung = False
