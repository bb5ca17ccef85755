"""Reads name, kind, size and time from SFTP version 3 replies, and skips all else."""

import struct
from collections.abc import Callable
from stat import S_IFDIR, S_IFREG

from asyncssh import constants as fx

from filebell.model import Entry
from filebell.sources.base import LARGEST
from filebell.sources.remote.session import Listing
from filebell.text import to_name

_KIND = 0o170000
_ALL_FOUR = 0xF  # Size, owners, mode and times, which nearly every server sends.
_number = struct.Struct(">I").unpack_from
_long_number = struct.Struct(">Q").unpack_from
_all_four = struct.Struct(">4xQ8xI4xI").unpack_from
_version = struct.Struct(">QI").pack
_GARBLED = "the server's answer is cut short or garbled"

# The kind is 0, and the others are None, where the server does not give them.
Facts = tuple[int, int | None, int | None]


def entry(name: str, size: int, seconds: int) -> Entry:
    modified = seconds * 1_000_000_000
    return Entry(name, size, modified, modified, _version(size, seconds))


def facts(attributes: bytes) -> Facts:
    try:
        return _facts(attributes, 0)[0]
    except struct.error:
        raise ConnectionError(_GARBLED) from None


def _facts(data: bytes, at: int) -> tuple[Facts, int]:
    kind, size, seconds = 0, None, None
    [flags], at = _number(data, at), at + 4
    if flags & fx.FILEXFER_ATTR_SIZE:
        [size], at = _long_number(data, at), at + 8
        size = size if size <= LARGEST else None  # Such as -1, for one that is not known.
    if flags & fx.FILEXFER_ATTR_UIDGID:
        at += 8
    if flags & fx.FILEXFER_ATTR_PERMISSIONS:
        kind, at = _number(data, at)[0] & _KIND, at + 4
    if flags & fx.FILEXFER_ATTR_ACMODTIME:
        [seconds], at = _number(data, at + 4), at + 8
    if flags & fx.FILEXFER_ATTR_EXTENDED:
        [pairs], at = _number(data, at), at + 4
        for _ in range(2 * pairs):
            at += 4 + _number(data, at)[0]
    return (kind, size, seconds), at


def add_names(data: bytes, wants: Callable[[str], bool], listing: Listing, vague: list[str]) -> int:
    """Names that come with too few facts go to `vague`. Returns how many names there were."""
    files, at = listing.files, 4
    try:
        count: int = _number(data)[0]
        for _ in range(count):
            stop = at + 4 + _number(data, at)[0]
            name = to_name(data[at + 4 : stop])
            at = stop + 4 + _number(data, stop)[0]  # Past the line for `ls -l`.
            if _number(data, at)[0] == _ALL_FOUR:
                size, mode, seconds = _all_four(data, at)
                kind, at = mode & _KIND, at + 32
            else:
                (kind, size, seconds), at = _facts(data, at)
            if kind == S_IFREG and size is not None and size <= LARGEST and seconds is not None:
                files.append(entry(name, size, seconds))
            elif name in (".", ".."):
                continue
            elif kind == S_IFDIR:
                listing.folders.append(name)
            elif not kind or (kind == S_IFREG and wants(name)):
                vague.append(name)
    except struct.error:
        raise ConnectionError(_GARBLED) from None
    return count
