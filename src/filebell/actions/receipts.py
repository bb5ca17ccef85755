"""How far a lot has come, kept in a file that costs far less to write than a commit does."""

import errno
import mmap
import os
import struct
from collections.abc import Sequence
from pathlib import Path

from filebell.model import Delivery
from filebell.sources.local import changing

STARTED, UNSTARTED, SUCCEEDED = range(3)

_BOOT_BYTES = 48
_HEAD_BYTES = _BOOT_BYTES + 512  # The rest is the action's key, as each counts its own attempts.
# Each lies within one disk sector, so after a power cut it is either old or new, and true.
_RECEIPT = struct.Struct("<B3xiq")

Attempts = list[tuple[int, int, str]]


def _boot() -> bytes:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_bytes().ljust(_BOOT_BYTES)
    except OSError:
        return bytes(_BOOT_BYTES)


class Receipts:
    def __init__(self, path: Path, capacity: int, durable: bool) -> None:
        """All outlive the process. Durable ones also outlive a power cut."""
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)
        self._map: mmap.mmap | None = None
        # Real blocks, so that a disk that fills up later cannot fail a write.
        self._action: str | None = None
        blank = _boot().ljust(_HEAD_BYTES, b"\0") + bytes(capacity * _RECEIPT.size)
        try:
            if os.write(self._descriptor, blank) < len(blank):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if durable:
                os.fsync(self._descriptor)
                changing.sync([str(path.parent)])
            else:
                self._map = mmap.mmap(self._descriptor, 0)
        except OSError:
            self.close()
            raise

    def _write(self, place: int, data: bytes) -> None:
        offset = _HEAD_BYTES + place * _RECEIPT.size
        if self._map is None:
            os.pwrite(self._descriptor, data, offset)
        else:
            self._map[offset : offset + len(data)] = data

    def begin(self, deliveries: Sequence[Delivery]) -> None:
        if self._action is None:
            self._action = deliveries[0].action
            os.pwrite(self._descriptor, self._action.encode(), _BOOT_BYTES)
        self._write(
            0, b"".join([_RECEIPT.pack(UNSTARTED, d.attempt, d.number) for d in deliveries])
        )

    def mark(self, place: int, progress: int) -> None:
        if self._map is None:
            self._write(place, bytes((progress,)))
        else:
            self._map[_HEAD_BYTES + place * _RECEIPT.size] = progress

    def withdraw(self, first: int, count: int) -> None:
        """These go back to the ledger, and what becomes of them next is not for this to say."""
        self._write(first, bytes(count * _RECEIPT.size))

    def sync(self) -> None:
        getattr(os, "fdatasync", os.fsync)(self._descriptor)

    def close(self) -> None:
        if self._map is not None:
            self._map.close()
        os.close(self._descriptor)


def read(folder: Path) -> tuple[Attempts, Attempts]:
    """The last run's events that succeeded, and that never began."""
    succeeded: Attempts = []
    unstarted: Attempts = []
    for path in folder.iterdir():
        data = path.read_bytes()
        # After a power cut, a start may have happened that never reached the disk.
        same_boot = any(data[:_BOOT_BYTES]) and data[:_BOOT_BYTES] == _boot()
        action = data[_BOOT_BYTES:_HEAD_BYTES].rstrip(b"\0").decode(errors="replace")
        whole = len(data) - len(data) % _RECEIPT.size
        for mark, attempt, number in _RECEIPT.iter_unpack(data[_HEAD_BYTES:whole]):
            if mark == SUCCEEDED:
                succeeded.append((number, attempt, action))
            elif mark == UNSTARTED and same_boot:
                unstarted.append((number, attempt, action))
    return succeeded, unstarted


def discard(folder: Path) -> None:
    for path in folder.iterdir():
        path.unlink()
