"""What makes one version of a local file, and when two of them have the same content."""

import os
import struct
from typing import NamedTuple

from filebell.model import (
    CLOSED,
    FIRED_ON_RENAME,
    MOVED_BY_US,
    RENAME_GRACE,
    REPLACED,
    TOUCHED,
    UNWITNESSED,
    WRITTEN,
    Entry,
)
from filebell.sources.base import storable_time

_VERSION = struct.Struct("<qqqQIIII")
_pack = _VERSION.pack

# A fingerprint is the inode's generation, then a CRC of the content if the file is small.
GENERATION_BYTES = 4


class _Version(NamedTuple):
    size: int
    modified: int
    changed: int
    inode: int
    mode: int
    owner: int
    group: int
    links: int


def disk_entry(path: str, found: os.stat_result) -> Entry:
    mode, inode, _, links, owner, group, size, _, _, _ = found
    modified, changed = found.st_mtime_ns, found.st_ctime_ns
    try:
        version = _pack(size, modified, changed, inode, mode, owner, group, links)
    except struct.error:
        modified = storable_time(modified)
        version = _pack(size, modified, storable_time(changed), inode, mode, owner, group, links)
    return Entry(path, size, modified, changed, version)


def share_entry(path: str, found: os.stat_result) -> Entry:
    """Shares make up inode numbers and change times, so only size and time count there."""
    size, modified = found.st_size, storable_time(found.st_mtime_ns)
    return Entry(path, size, modified, modified, _pack(size, modified, 0, 0, 0, 0, 0, 0))


def same(version: bytes, fingerprint: bytes, probed: Entry, signs: int) -> bool:
    """In doubt the answer is no: a repeat is a smaller harm than a missed file."""
    old, new = _Version(*_VERSION.unpack(version)), _Version(*_VERSION.unpack(probed.version))
    known = min(len(fingerprint), len(probed.fingerprint))
    if old.size != new.size or fingerprint[:known] != probed.fingerprint[:known]:
        return False
    if (old.modified, old.changed) == (new.modified, new.changed):
        return True
    if old.inode != new.inode or signs & REPLACED:
        return False
    same_content = known > GENERATION_BYTES
    only_touched = bool(signs & TOUCHED) and not signs & (WRITTEN | UNWITNESSED)
    if old.modified != new.modified:
        # Linux reports setting the modification time alone as a write, with no close after it.
        only_timed = signs & (WRITTEN | CLOSED) == WRITTEN and new.modified != new.changed
        in_grace = bool(signs & FIRED_ON_RENAME) and new.changed - old.changed < RENAME_GRACE * 1e9
        return in_grace and (same_content or only_touched or only_timed)
    if signs & WRITTEN and signs & CLOSED:
        return False
    # Renaming any of a file's links sets its change time.
    explained = old[4:] != new[4:] or bool(signs & MOVED_BY_US) or new.links > 1
    return same_content or only_touched or explained
