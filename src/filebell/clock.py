"""Time, as an object that tests can replace."""

import time


class Clock:
    def __init__(self) -> None:
        self._start = self._least_offset = self.wall() - self.monotonic()

    def wall(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def now(self) -> float:
        """Seconds since the epoch, unmoved by any step of the system clock since the start."""
        return self._start + self.monotonic()

    def cautious_wall(self) -> float:
        """The wall time less its forward steps, which would make a new file look old."""
        monotonic = self.monotonic()
        self._least_offset = min(self._least_offset, self.wall() - monotonic)
        return self._least_offset + monotonic
