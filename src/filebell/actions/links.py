"""Signed links and keys: what names one version of a file to another system."""

import hmac
import re
from base64 import b64decode, urlsafe_b64decode, urlsafe_b64encode
from binascii import b2a_base64
from typing import Final, NamedTuple
from zlib import crc32

import msgspec

from filebell.config.address import is_this_machine
from filebell.config.keyring import Keyring
from filebell.model import Delivery, Details
from filebell.text import to_bytes

PATH: Final = "/files"
LIFETIME: Final = 7 * 86400

_AWKWARD = re.compile(rb"[^\w.-]")
_KEY = re.compile(rb'(?>([^\0]+?)/file:)(.+)/"([^"]*)"', re.DOTALL)
_OWN_ETAG = re.compile("[0-9a-f]{32}")


class Ticket(msgspec.Struct, array_like=True, gc=False):
    """One version of one file. A link holds it all, and so needs no record of its own."""

    number: int  # Of its event.
    root_id: int
    detected: int
    path: bytes
    below: int  # How many bytes at the end of `path` are below its event's folder.
    size: int
    modified: int
    version: bytes
    fingerprint: bytes


class Key(NamedTuple):
    watch: str
    path: bytes
    etag: str

    @classmethod
    def read(cls, text: str) -> "Key | None":
        try:  # In either alphabet, since the usual one is awkward in a URL.
            digits = text.rstrip("=").replace("-", "+").replace("_", "/")
            found = _KEY.fullmatch(b64decode(digits + "=="))
            return cls(found[1].decode(), found[2], found[3].decode()) if found else None
        except ValueError:
            return None


def key_of(watch: str, path: bytes, etag: str) -> str:
    spelt = b'%b/file:%b/"%b"' % (watch.encode(), path, etag.encode())
    return b2a_base64(spelt, newline=False).decode()


class Announced(NamedTuple):
    """What an event says of its files."""

    number: int
    root_id: int
    detected: int
    relpath: str
    size: int
    modified: int
    version: bytes
    fingerprint: bytes
    details: Details | None

    @classmethod
    def by(cls, d: Delivery) -> "Announced":
        return cls(
            d.number, d.origin.root_id, d.detected, d.relpath, d.size, d.modified,
            d.version, d.fingerprint, d.details,
        )  # fmt: skip

    def tickets(self) -> list[Ticket]:
        event, path = (self.number, self.root_id, self.detected), to_bytes(self.relpath)
        if not path.endswith(b"/"):
            return [
                Ticket(*event, path, 0, self.size, self.modified, self.version, self.fingerprint)
            ]
        members = self.details.members if self.details else []
        facts = {name: (size, modified) for name, size, modified in members}
        # A folder's fingerprint lists the version of each of its files.
        return [
            Ticket(*event, name, len(name) - len(path) + 1, *facts.get(name, (0, 0)), version, mark)
            for name, version, mark in msgspec.msgpack.decode(self.fingerprint)
        ]


class Links:
    def __init__(self, keyring: Keyring, public_url: str) -> None:
        self._secret, self._start = keyring.derive("links"), public_url + PATH
        self.is_on_this_machine = is_this_machine(public_url)
        self._encode = msgspec.msgpack.Encoder().encode

    def _signature(self, body: bytes, name: bytes) -> bytes:
        return urlsafe_b64encode(hmac.digest(self._secret, body + b"/" + name, "sha256")[:18])

    def url(self, ticket: Ticket, expires: int) -> str:
        """It ends with a plain form of the file's name, for clients that save it under that."""
        body = urlsafe_b64encode(self._encode((expires, ticket))).rstrip(b"=")
        name = _AWKWARD.sub(b"_", ticket.path.rpartition(b"/")[2])
        return (
            f"{self._start}/{body.decode()}.{self._signature(body, name).decode()}/{name.decode()}"
        )

    def read(self, token: str, name: str) -> tuple[int, Ticket] | None:
        """When the link expires, and its ticket. None if it was not signed here."""
        body, _, signature = to_bytes(token).partition(b".")
        if not hmac.compare_digest(signature, self._signature(body, to_bytes(name))):
            return None
        return msgspec.msgpack.decode(urlsafe_b64decode(body + b"=="), type=tuple[int, Ticket])

    def etag(self, ticket: Ticket) -> str:
        """For a source that has none. Whoever may only list events cannot work it out."""
        return self._etag(f"{ticket.number:014x}{crc32(ticket.version):08x}", ticket.path)

    def _etag(self, start: str, path: bytes) -> str:
        return start + hmac.digest(self._secret, b" " + start.encode() + path, "sha256")[:5].hex()

    def event_of(self, key: Key) -> int | None:
        """The number of the event, if the key has an etag of ours."""
        own = _OWN_ETAG.fullmatch(key.etag)
        if own and hmac.compare_digest(key.etag, self._etag(key.etag[:22], key.path)):
            return int(key.etag[:14], 16)
        return None
