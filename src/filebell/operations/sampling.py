"""Sorts the first names of a folder by whether a watch takes them, at a bounded cost."""

import asyncio
import time
from contextlib import aclosing
from typing import Final

from filebell.engine.views import Files

MOST_NAMES: Final = 5000


class Names:
    """A filter that notes each name and wants none, so that a listing looks at no file."""

    descends = True

    def __init__(self, view: Files, seconds: float) -> None:
        self.matched, self.others = set[str](), dict[str, str]()
        self.is_cut_short = False
        self._view, self._seen, self._end = view, 0, time.monotonic() + seconds

    def _goes_on(self) -> bool:
        self.is_cut_short |= self._seen >= MOST_NAMES or time.monotonic() > self._end
        return not self.is_cut_short

    def _note(self, path: str) -> bool:
        if not self._goes_on():
            return False
        self._seen += 1
        if reason := self._view.selector.why_not(path):
            self.others[path] = reason
        elif path[-1] != "/":
            self.matched.add("".join(path.partition("/")[:2]) if self._view.has_units else path)
        return not reason

    def wants(self, path: str) -> bool:
        self._note(path)
        return False

    def enters(self, folder: str) -> bool:
        return self._note(folder)

    async def _list(self) -> None:
        async with aclosing(self._view.source.scan("", self)) as pages:
            async for page in pages:
                self.others |= {p: f"cannot be read: {why}" for p, why in page.unreadable.items()}

    async def read(self) -> None:
        """A server sends a whole folder as one page, so only cancelling cuts that short."""
        listing = asyncio.create_task(self._list())
        try:
            while not listing.done() and self._goes_on():
                await asyncio.wait([listing], timeout=0.05)
            if listing.done():
                listing.result()
        finally:
            listing.cancel()
