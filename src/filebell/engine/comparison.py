"""Walks a listing and the ledger side by side, a page at a time."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from filebell.engine.books import Books
from filebell.ledger import files
from filebell.model import Entry
from filebell.sources.base import Page
from filebell.text import to_bytes, to_name


@dataclass
class Difference:
    new: list[Entry] = field(default_factory=list)
    changed: list[Entry] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)


class Comparison:
    """Give it each page of one folder's listing in turn, and then None."""

    def __init__(self, books: Books, root_id: int, folder: str) -> None:
        self._books, self._root_id = books, root_id
        self._after = to_bytes(folder)
        self._end = self._after + files.LAST_PATH

    async def differences(self, page: Page | None) -> AsyncIterator[Difference]:
        listed = {to_bytes(entry.path): entry for entry in page.entries} if page else {}
        last = next(reversed(listed), self._after) if page else self._end
        while self._after < last:
            rows = await self._books.read(files.between, self._root_id, self._after, last)
            found = Difference()
            for path, version, misses in rows:
                if (entry := listed.pop(path, None)) is None:
                    found.absent.append(to_name(path))
                elif entry.version != version or misses:
                    found.changed.append(entry)
            self._after = rows[-1][0] if len(rows) == files.PAGE else last
            if self._after == last:
                found.new = list(listed.values())
            yield found
