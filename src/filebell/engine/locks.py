"""The files that say, on this machine, that a watch or one of its commands is running."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from filebell.ledger.store import private
from filebell.text import inert

_NOTE_BYTES = 1024


class RunFiles:
    def __init__(self, home: Path, watch_id: int) -> None:
        self._folder = home / "run"
        self._watch_lock = self._folder / f"{watch_id}.lock"
        self.commands_lock = self._folder / f"{watch_id}.commands"
        self.receipts = self._folder / f"{watch_id}.receipts"
        self.downloads = self._folder / f"{watch_id}.downloads"
        self._held: int | None = None

    def acquire(self) -> bool:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self.receipts.mkdir(mode=0o700, exist_ok=True)
        self._held = _lock(self._watch_lock, fcntl.LOCK_EX)
        self.note("")
        return self._held is not None

    def note(self, problem: str) -> None:
        """For when the ledger cannot be written. The first call takes the room for later ones."""
        if self._held is not None:
            with suppress(OSError):
                os.pwrite(self._held, inert(problem).encode().ljust(_NOTE_BYTES)[:_NOTE_BYTES], 0)

    def read_note(self) -> str:
        return self._watch_lock.read_text(errors="replace").strip()

    def beat(self) -> None:
        if self._held is not None:
            os.utime(self._held)

    def release(self) -> None:
        if self._held is not None:
            _unlock(self._held)
            self._held = None

    def last_beat(self) -> float | None:
        """When the running watch last showed life, or None if it is not running."""
        if not self._watch_lock.exists() or _is_free(self._watch_lock, fcntl.LOCK_SH):
            return None
        return self._watch_lock.stat().st_mtime

    def commands_are_running(self) -> bool:
        return self.commands_lock.exists() and not _is_free(self.commands_lock, fcntl.LOCK_EX)


def _lock(path: Path, kind: int) -> int | None:
    descriptor = private(str(path), os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def _unlock(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)  # A forked child may still have the descriptor.
    os.close(descriptor)


def _is_free(path: Path, kind: int) -> bool:
    if (descriptor := _lock(path, kind)) is not None:
        _unlock(descriptor)
    return descriptor is not None
