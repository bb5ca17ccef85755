"""Waits until a match has been seen, and all matches are gone."""

from filebell import text
from filebell.errors import Unavailable
from filebell.model import Entry
from filebell.waiting.lookout import Lookout

# With no word from the kernel, a share that flickers looks the same as a deletion.
_EMPTY_LISTINGS = 3
_BETWEEN_THEM = 1.0


class Deletion(Lookout):
    _recalled: str | None = None

    def _aim(self, path: str) -> None:
        super()._aim(path)
        self._seen: dict[str, Entry] = {}
        self._present: set[str] = set()
        self._misses: dict[str, int] = {}
        self._removed: set[str] = set()
        self._blind = False
        self._volume: dict[str, str] | None = None
        self.recall(self._recalled)

    def first_seen(self) -> str | None:
        return next(iter(self._seen), None)

    def recall(self, path: str | None) -> None:
        """An earlier process saw this match, so it counts even if it has gone since."""
        self._recalled = path
        if path:
            self._seen[path] = Entry(path, 0, 0, 0, b"")
            self._present.add(path)

    def _check_volume(self, volume: dict[str, str]) -> None:
        if (
            self._volume
            and self._seen
            and (change := self.source.volume_change(self._volume, volume))
        ):
            raise Unavailable(f"the folder {self.source.prefix} is not on its mount: {change}")
        self._volume = volume

    def _on_news(self, paths: list[str], removed: set[str]) -> None:
        self._removed |= removed

    async def _on_listing(self, listed: set[str], unreadable: dict[str, str]) -> None:
        self._blind = bool(unreadable)
        if not (missing := self._present - listed):
            self._misses.clear()
            return
        await self._check()  # A mount that went during the listing leaves an empty folder.
        if not unreadable:
            self._misses = {path: self._misses.get(path, 0) + 1 for path in missing}
            self._present -= {path for path in missing if self._misses[path] >= _EMPTY_LISTINGS}
        self._next_listing = self._clock.now() + min(self._wait.interval, _BETWEEN_THEM)

    async def _judge(self) -> None:
        files = self.agenda.take(self._clock.now(), len(self.agenda.files))
        await self.examiner.look(files)
        for file in files:
            if file.entry:
                self._seen[file.path] = file.entry
                self._present.add(file.path)
            elif file.path in self._removed and not file.waiting:
                # It may have come and gone before it could be looked at.
                self._seen.setdefault(file.path, Entry(file.path, 0, 0, 0, b""))
                self._present.discard(file.path)
            self._removed.discard(file.path)
        self.agenda.remove([file for file in files if not file.entry and not file.waiting])

    def holds(self) -> bool:
        return bool(self._seen) and not (self._present or self.agenda.files or self._blind)

    async def confirm(self) -> list[Entry] | None:
        self.source.read_hints()
        if self.view.heard(self.source.hints.files):
            self._ring()
            return None
        return list(self._seen.values())

    def is_under_way(self) -> bool:
        return bool(self._present) and self._present == self._misses.keys() and not self.problem

    def last_seen(self) -> str:
        if self.problem or not self._seen:
            return self.problem or f"no file has matched {self.path}, so none has been deleted"
        if not self._present:
            return "part of the folder cannot be read" if self._blind else "all are gone"
        more = f", with {text.count(len(self._present) - 1, 'other')}" * (len(self._present) > 1)
        return f"{min(self._present)} is still there{more}"
