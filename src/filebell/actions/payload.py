"""An event as JSON."""

import json
import posixpath
from base64 import b64encode
from collections.abc import Sequence
from typing import Any, Protocol

import msgspec

from filebell.model import Delivery, Details, Origin
from filebell.text import iso_time, to_bytes, to_name, valid_unicode

LINE_START = b'{"id":"'


class Described(Protocol):
    """A delivery, or an event from the history."""

    @property
    def id(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def origin(self) -> Origin: ...
    @property
    def relpath(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def modified(self) -> int: ...
    @property
    def detected(self) -> int: ...
    @property
    def attempt(self) -> int: ...
    @property
    def details(self) -> Details | None: ...


class _Line(msgspec.Struct, gc=False):
    id: str
    watch: str
    event: str
    path: str
    relpath: str
    name: str
    size: int
    modified: str
    detected: str
    attempt: int


def _line(event: Described, detected: str, modified: str) -> _Line:
    relpath = event.relpath.rstrip("/")
    name = relpath.rpartition("/")[2]
    return _Line(
        event.id, event.origin.watch, event.kind, event.path, relpath, name, event.size,
        modified, detected, event.attempt,
    )  # fmt: skip


def members(event: Described) -> list[tuple[str, str, int, int]]:
    """The path, relative path, size and time of each file in a folder unit."""
    stored = event.details.members if event.details else []
    named = [(to_name(relpath), size, modified) for relpath, size, modified in stored]
    below = len(event.relpath) - 1
    return [(event.path + relpath[below:], relpath, size, time) for relpath, size, time in named]


def to_dict(event: Described) -> dict[str, Any]:
    line = _line(event, iso_time(event.detected), iso_time(event.modified // 1_000_000))
    fields = as_unicode(msgspec.structs.asdict(line))
    if event.relpath.endswith("/"):
        fields["files"] = [
            as_unicode(
                {
                    "path": path,
                    "relpath": relpath,
                    "name": posixpath.basename(relpath),
                    "size": size,
                    "modified": iso_time(modified // 1_000_000),
                }
            )
            for path, relpath, size, modified in members(event)
        ]
    if details := event.details:
        fields |= details.facts
        if details.parameters:
            fields["parameters"] = {k: valid_unicode(v) for k, v in details.parameters.items()}
    return fields


def as_unicode(fields: dict[str, Any]) -> dict[str, Any]:
    path = fields["path"]
    for key in ("path", "relpath", "name"):
        fields[key] = valid_unicode(fields[key])
    if fields["path"] != path:
        fields["path_base64"] = b64encode(to_bytes(path)).decode()
    return fields


def encode(value: object) -> bytes:
    """One line of JSON, with no character in it that could steer a terminal or split the line."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if not text.isprintable():
        text = json.dumps(value, separators=(",", ":"))
    return text.encode() + b"\n"


def encode_lines(deliveries: Sequence[Delivery]) -> bytes:
    lines: list[_Line | msgspec.Raw] = []
    for delivery in deliveries:
        line = _line(
            delivery, iso_time(delivery.detected), iso_time(delivery.modified // 1_000_000)
        )
        plain = line.path.isprintable() and not delivery.details
        lines.append(line if plain else msgspec.Raw(encode(to_dict(delivery))[:-1]))
    return _encoder.encode_lines(lines)


_encoder = msgspec.json.Encoder()
