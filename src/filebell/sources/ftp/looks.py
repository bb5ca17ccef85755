"""Reads the replies that tell of one file."""

import errno

from filebell.sources.base import Look, read_size
from filebell.sources.ftp import decoding, replies


def doubt(refusal: str) -> OSError | None:
    """None if the reply means that there is no such file."""
    if (refusal[:3] == "550" and not replies.is_denied(refusal)) or replies.is_missing(refusal):
        return None
    return replies.failure(refusal)


def time_in(reply: str) -> int | None:
    try:
        return decoding.exact_time(reply[4:].strip()) if reply[:3] == "213" else None
    except ValueError:
        return None


def _unreadable(reply: str) -> OSError:
    return OSError(errno.EIO, f"its size or time is unknown: {replies.quoted(reply)}")


def from_mlst(path: str, reply: str) -> Look:
    if reply[0] != "2":
        return doubt(reply)
    try:
        kind, size, modified = decoding.read_facts(reply.split("\n")[1].split()[0])
    except (ValueError, LookupError):
        return _unreadable(reply)
    return decoding.entry(path, size, modified) if kind == "file" else None


def from_size_and_mdtm(path: str, size: str, mdtm: str) -> Look:
    for reply in (size, mdtm):
        if reply[0] != "2":
            return doubt(reply)
    try:
        length = read_size(size[4:].strip())
    except ValueError:
        return _unreadable(size)
    modified = time_in(mdtm)
    return _unreadable(mdtm) if modified is None else decoding.entry(path, length, modified)
