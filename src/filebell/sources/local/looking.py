"""Blocking looks at files: listing, stat and the probe for open writers."""

import fcntl
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from stat import S_ISREG
from zlib import crc32

from filebell.errors import cause
from filebell.model import Entry, Writer
from filebell.sources.base import Filter, Look, Page
from filebell.sources.local.versions import GENERATION_BYTES, disk_entry
from filebell.text import to_bytes

MakeEntry = Callable[[str, os.stat_result], Entry]

# Files up to this size get a CRC, so that no change of metadata can pass for a rewrite.
FINGERPRINTED_SIZE = 64 * 1024
READ_FLAGS = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW | os.O_NOCTTY

_PAGE = 4096
_ABSENT = (FileNotFoundError, NotADirectoryError)
_LINUX = sys.platform == "linux"
_FS_IOC_GETVERSION = 0x80087601
_NO_GENERATION = bytes(8)
# A broken lease sends SIGIO, which would end the process. SIGURG is ignored by default.
_HARMLESS_SIGNAL = int(signal.SIGURG)


def locate(prefix: str, path: str) -> str:
    return path if path[:1] == "/" else prefix + path


def walk(
    prefix: str, start: str, wanted: Filter, make_entry: MakeEntry, enter: Callable[[str], None]
) -> Iterator[Page]:
    """Lists depth first. With a `/` after each folder's name, that is the order of the paths."""
    base = "" if start[:1] == "/" else prefix
    lstat, page, work = os.lstat, Page(), 0
    stack = [iter([start])]
    while stack:
        for path in stack[-1]:
            if (work := work + 1) > _PAGE:
                yield page
                page, work = Page(), 0
            try:
                if not path or path[-1] == "/":
                    enter(path)  # Before listing: a file landing in between is seen by neither.
                    stack.append(iter(_read_folder(base, path, wanted)))
                    break
                if S_ISREG((found := lstat(base + path)).st_mode):
                    page.entries.append(make_entry(path, found))
            except OSError as error:
                if not path:
                    raise
                if not isinstance(error, _ABSENT):
                    page.unreadable[path] = cause(error)
        else:
            stack.pop()
    yield page


def _read_folder(base: str, folder: str, wanted: Filter) -> list[str]:
    if folder and os.path.islink(base + folder[:-1]):
        return []
    paths, wants = [], wanted.wants
    with os.scandir(base + folder) as children:
        for child in children:
            path = folder + child.name
            if child.is_dir(follow_symlinks=False):
                if wanted.enters(path + "/"):
                    paths.append(path + "/")
            elif wants(path):
                paths.append(path)
    paths.sort(key=None if all(map(str.isascii, paths)) else to_bytes)
    return paths


def stat(prefix: str, paths: Sequence[str], make_entry: MakeEntry) -> list[Look]:
    looks: list[Look] = []
    for path in paths:
        try:
            found = os.lstat(locate(prefix, path))
        except OSError as error:
            looks.append(None if isinstance(error, _ABSENT) else error)
        else:
            looks.append(make_entry(path, found) if S_ISREG(found.st_mode) else None)
    return looks


def probe(prefix: str, paths: Sequence[str]) -> list[Look]:
    looks: list[Look] = []
    for path in paths:
        try:
            descriptor = os.open(path if path[0] == "/" else prefix + path, READ_FLAGS)
        except OSError as error:
            [look] = stat(prefix, [path], disk_entry)
            if isinstance(look, Entry) and isinstance(error, BlockingIOError):
                look.writer = "open"  # Samba or nfsd holds a write lease for its client.
            looks.append(look)
            continue
        try:
            looks.append(_inspect(path, descriptor))
        except OSError as error:
            looks.append(error)
        finally:
            os.close(descriptor)
    return looks


def _inspect(path: str, descriptor: int) -> Entry | None:
    writer: Writer = "unknown"
    if _LINUX:
        try:
            # The kernel grants a read lease exactly when no one has the file open for writing.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, _HARMLESS_SIGNAL)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            writer = "closed"
        except BlockingIOError:
            writer = "open"
        except OSError:
            pass  # Another user's file, or a file system without leases.
    try:
        found = os.fstat(descriptor)
    finally:
        if writer == "closed":
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    if not S_ISREG(found.st_mode):
        return None
    entry = disk_entry(path, found)
    entry.writer = writer
    if writer != "open":
        # ext4 gives a deleted file's inode number to the next file, with another generation.
        try:
            generation = fcntl.ioctl(descriptor, _FS_IOC_GETVERSION, _NO_GENERATION)
        except OSError:
            generation = _NO_GENERATION
        entry.fingerprint = generation[:GENERATION_BYTES]
        if entry.size <= FINGERPRINTED_SIZE:
            entry.fingerprint += crc32(os.read(descriptor, entry.size)).to_bytes(4)
    return entry
