"""Takes only name, size and time from replies. The library needs 50 times as long for a listing."""

from codecs import utf_16_le_decode
from collections.abc import Callable, Iterator
from struct import Struct, error, unpack_from

from filebell.model import Entry
from filebell.sources.remote.session import Listing
from filebell.sources.smb.messages import EPOCH

_HEADER = 64
_FOLDER, _REPARSE_POINT = 0x10, 0x400
# Other reparse points, such as deduplicated files, are ordinary files to their readers.
_NAMES_ANOTHER, _DFS_AND_NFS = 0x20000000, (0x8000000A, 0x80000014)

_LISTED = Struct("<I20xq8xq8xIII")  # FileFullDirectoryInformation.
_UNTAGGED = Struct("<I20xq8xq8xII0s")  # FileDirectoryInformation.
_OPENED = Struct("<24xq16xqI")
_VERSION = Struct("<qq")


class NeedsTags(Exception):
    """Only its tag tells whether a reparse point is a link."""


def _entry(name: str, size: int, written: int) -> Entry:
    if size < 0:
        raise error("a size is negative")
    # A time of 0 is the year 1601, which 64 bits of nanoseconds cannot hold.
    modified = (written - EPOCH) * 100 if EPOCH < written < EPOCH + 2**63 // 100 else 0
    return Entry(name, size, modified, modified, _VERSION.pack(size, written))


def opened_file(reply: bytes) -> Entry | None:
    written, size, attributes = _OPENED.unpack_from(reply)
    return None if attributes & _FOLDER else _entry("", size, written)


def handle(reply: bytes) -> bytes:
    return reply[64:80]


def data_read(reply: bytes) -> bytes:
    start, length = unpack_from("<2xBxI", reply)
    return reply[start - _HEADER : start - _HEADER + length]


def count_written(reply: bytes) -> int:
    return int.from_bytes(reply[4:8], "little")


def add_names(
    reply: bytes, listing: Listing, wants: Callable[[str], bool], tagged: bool = True
) -> None:
    at, layout = unpack_from("<2xH", reply)[0] - _HEADER, _LISTED if tagged else _UNTAGGED
    unpack, head, add = layout.unpack_from, layout.size, listing.files.append
    step = 1
    while step:
        step, written, size, attributes, length, tag = unpack(reply, at)
        raw = reply[at + head : at + head + length]
        if at < 0 or len(raw) < length:
            raise error("a name is outside its reply")
        at += step
        try:
            name = utf_16_le_decode(raw, "strict", True)[0]
        except UnicodeError:
            listing.unreadable[raw.decode("utf-16-le", "replace")] = "its name is not Unicode"
            continue
        if attributes & _REPARSE_POINT and name not in (".", ".."):
            if not tagged:
                raise NeedsTags
            if tag & _NAMES_ANOTHER or tag in _DFS_AND_NFS:
                continue
        if "\\" in name:
            listing.unreadable[name] = "no file can have this name"
        elif attributes & _FOLDER:
            if name not in (".", ".."):
                listing.folders.append(name)
        elif wants(name):
            add(_entry(name, size, written))


def changed_paths(reply: bytes) -> Iterator[str]:
    start, step = unpack_from("<2xHI", reply)
    at = start - _HEADER
    while step:
        step, length = unpack_from("<I4xI", reply, at)
        yield reply[at + 12 : at + 12 + length].decode("utf-16-le", "replace").replace("\\", "/")
        at += step
