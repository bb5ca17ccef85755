"""What people type. It is refused with a `UsageError`, or read as something sound."""

import re
from base64 import b64encode
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

from filebell.actions.links import Key, Links, Ticket, key_of
from filebell.config import dated
from filebell.config.address import parse_url
from filebell.config.keyring import Keyring
from filebell.config.values import parse_age, parse_duration, parse_size
from filebell.config.window import parse_moment, window
from filebell.detect import wildcards as patterns
from filebell.errors import UsageError
from filebell.text import to_name

NOW = 1_800_000_000


@cache
def _signer() -> Links:
    return Links(Keyring(Path("home")), "https://files.example")


def amounts(data: bytes) -> None:
    text = to_name(data)
    for parse in (parse_duration, parse_age):
        with suppress(UsageError):
            assert parse(seconds := parse(text)) == seconds >= 0
    with suppress(UsageError):
        assert 0 <= (size := parse_size(text)) < 2**63
        assert not text.isdecimal() or size == int(text)


def times(data: bytes) -> None:
    first, _, second = to_name(data).partition("\n")
    with suppress(UsageError):
        start, stop = (parse_moment(text) if text else None for text in (first, second))
        found = window(start, stop, ZoneInfo("America/New_York"), NOW)
        assert start is None or found.start < found.stop
    with suppress(UsageError):
        dated.check(first)
        re.compile(dated.pattern(first))
        dated.fill(first, NOW, "UTC")


def urls(data: bytes) -> None:
    with suppress(UsageError):
        address, _ = parse_url(to_name(data))
        again, password = parse_url(str(address))
        assert (again, password) == (address, None)


def wildcards(data: bytes) -> None:
    wildcard, _, name = to_name(data).partition("\n")
    with suppress(UsageError):
        matches = re.fullmatch(patterns.translate(wildcard), name, re.DOTALL)
        if "/" not in wildcard + name and "[" not in wildcard:
            assert bool(matches) == fnmatchcase(name, wildcard)
        assert re.fullmatch(patterns.translate(patterns.quote(name)), name.removeprefix("./"))


def links(data: bytes) -> None:
    token, _, name = to_name(data).partition("/")
    assert _signer().read(token, name) is None
    for key in filter(None, (Key.read(to_name(data)), Key.read(b64encode(data).decode()))):
        assert _signer().event_of(key) is None
    ticket = Ticket(1, 2, 3, b"/" + data, 0, 4, 5, data, b"")
    assert _signer().read(*_signer().url(ticket, NOW).split("/")[-2:]) == (NOW, ticket)
    assert Key.read(key_of("orders", ticket.path, "0a")) == ("orders", ticket.path, "0a")
