"""How far a batch has come, kept where it outlives the process at no cost a step.

A batch is claimed in one commit. Without receipts, a crash would repeat all of it.
"""

import mmap
import os
import struct
from collections.abc import Sequence
from pathlib import Path

from filebell.model import Delivery

UNSTARTED, STARTED, SUCCEEDED = range(3)

_HEADER = struct.Struct("<40sI")
_ITEM = struct.Struct("<qi")

Attempts = list[tuple[int, int]]


def _boot() -> bytes:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
    except OSError:
        return b""


class Receipts:
    def __init__(self, path: Path, capacity: int) -> None:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)
        try:
            # Real blocks: touching a hole in a mapped file on a full disk would end the process.
            os.write(descriptor, bytes(_HEADER.size + capacity * (1 + _ITEM.size)))
            self._map = mmap.mmap(descriptor, 0)
        finally:
            os.close(descriptor)
        self._boot = _boot()

    def begin(self, deliveries: Sequence[Delivery]) -> None:
        _HEADER.pack_into(self._map, 0, self._boot, 0)
        items = b"".join([_ITEM.pack(d.number, d.attempt) for d in deliveries])
        body = bytes(len(deliveries)) + items
        self._map[_HEADER.size : _HEADER.size + len(body)] = body
        _HEADER.pack_into(self._map, 0, self._boot, len(deliveries))

    def mark(self, place: int, progress: int) -> None:
        self._map[_HEADER.size + place] = progress

    def close(self) -> None:
        self._map.close()


def take(path: Path) -> tuple[Attempts, Attempts]:
    """The number and attempt of the last batch's events that succeeded, and that never began."""
    data = path.read_bytes() if path.exists() else b""
    if len(data) < _HEADER.size:
        return [], []
    boot, count = _HEADER.unpack_from(data)
    # After a power cut the file may be older than what happened, so the whole batch repeats.
    if not _boot() or boot.rstrip(b"\0") != _boot():
        return [], []
    marks, items = data[_HEADER.size :][:count], data[_HEADER.size + count :][: count * _ITEM.size]
    marked = list(zip(marks, _ITEM.iter_unpack(items), strict=True))
    return (
        [item for mark, item in marked if mark == SUCCEEDED],
        [item for mark, item in marked if mark == UNSTARTED],
    )
