"""Reads the lines of MLSD and of LIST, in the Unix and IIS styles."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from filebell.model import Entry
from filebell.sources.base import read_size, storable_time
from filebell.sources.ftp.replies import UNCARRIABLE, can_carry, quoted
from filebell.sources.remote.session import Listing
from filebell.text import inert, to_name

SECOND, MINUTE, HOUR, DAY = 10**9, 60, 3600, 86400

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# One space comes before the name. Any more belong to it.
_UNIX = re.compile(
    r"([-a-zA-Z])[-a-zA-Z]{9}\S* +(?:\S+ +)+?(\d+) +"
    r"([A-Za-z]{3} +\d\d? +(?:\d\d?:\d\d|\d{4})) (.+)",
    re.DOTALL | re.ASCII,
)
_IIS = re.compile(
    r"(\d\d-\d\d-\d{2,4} +\d\d?:\d\d(?: ?[AP]M)?) +(?:<([A-Z]+)> {1,10}|(\d+) )(.+)",
    re.DOTALL | re.ASCII,
)
_ITSELF = re.compile(rb"^d.*\d \.\r$", re.MULTILINE)
_TOTAL = re.compile(r"total \d+")


class Row(NamedTuple):
    """A file as LIST shows it."""

    size: int
    time: int  # Seconds, in the server's zone, read as if that were UTC.
    step: int  # MINUTE, or DAY where the year takes the place of the time.


@dataclass
class Contents(Listing):
    rows: dict[str, Row] = field(default_factory=dict)  # Files that still lack a version.
    others: list[str] = field(default_factory=list)  # Links and devices.
    garbled: list[str] = field(default_factory=list)  # Lines that could not be read.
    cut_short: str = ""  # What the server said, if it left files out.

    @property
    def gap(self) -> str:
        """Why files may be missing from it. Empty if it is whole."""
        if self.cut_short:
            return f"the listing is not whole, so have its limit raised: {quoted(self.cut_short)}"
        if self.garbled:
            return f'a line of the listing cannot be read: "{inert(self.garbled[0][:200])}"'
        return ""


def entry(name: str, size: int, modified: int) -> Entry:
    time = storable_time(modified)
    return Entry(name, size, time, time, b"%d:%d" % (size, modified))


@lru_cache(maxsize=4096)
def exact_time(stamp: str) -> int:
    """Nanoseconds, from the YYYYMMDDHHMMSS.sss of MDTM and MLSD."""
    whole, _, fraction = stamp.partition(".")
    if not re.fullmatch(r"[0-9]{14}(\.[0-9]*)?", stamp):
        raise ValueError(stamp)
    seconds = datetime.fromisoformat(f"{whole[:8]}T{whole[8:]}Z").timestamp()
    return int(seconds) * SECOND + int(fraction[:9].ljust(9, "0"))


@lru_cache(maxsize=4096)
def read_facts(text: str) -> tuple[str, int, int]:
    """The type, and of a file the size and the time."""
    facts = dict(fact.split("=", 1) for fact in text.lower().split(";") if fact)
    if (kind := facts["type"]) != "file":
        return kind, 0, 0
    return kind, read_size(facts["size"]), exact_time(facts["modify"])


def _lines(data: bytes, found: Contents) -> list[str]:
    text = to_name(data)
    # Where lines end in CR LF, a lone LF is part of a name.
    *lines, unfinished = text.split("\r\n" if "\r\n" in text else "\n")
    if unfinished:
        found.garbled.append(unfinished)
    return [line for line in lines if line]


def was_opened(data: bytes) -> bool:
    """Whether a listing with hidden names shows `.`, as that of an unreadable folder does not."""
    return _ITSELF.search(data) is not None


def _add_folder(name: str, found: Contents) -> None:
    if not can_carry(name):
        found.unreadable[name + "/"] = UNCARRIABLE
    elif name not in (".", ".."):
        found.folders.append(name)


def decode_mlsd(data: bytes, wants: Callable[[str], bool]) -> Contents:
    found = Contents()
    for line in _lines(data, found):
        facts, _, name = line.partition(" ")
        try:
            kind, size, modified = read_facts(facts)
        except (ValueError, KeyError):
            name = ""
        if not name:
            found.garbled.append(line)
        elif kind == "file":
            if not can_carry(name):
                found.unreadable[name] = UNCARRIABLE
            elif wants(name):
                found.files.append(entry(name, size, modified))
        elif kind == "dir":
            _add_folder(name, found)
        elif kind not in ("cdir", "pdir"):
            found.others.append(name)
    return found


def decode_list(data: bytes, now: float) -> Contents:
    found, times = Contents(), dict[str, tuple[int, int]]()
    for line in _lines(data, found):
        if match := _UNIX.match(line):
            kind, size, date, name = match.groups()
        elif match := _IIS.match(line):
            date, label, size, name = match.groups()
            kind = "-" if size else "d" if label == "DIR" else "l"
        else:
            if not _TOTAL.fullmatch(line):
                found.garbled.append(line)
            continue
        if kind == "d":
            _add_folder(name, found)
        elif kind != "-":
            found.others.append(name.partition(" -> ")[0])
        elif not can_carry(name):
            found.unreadable[name] = UNCARRIABLE
        else:
            try:
                if date not in times:
                    times[date] = _iis_time(date) if date[0].isdigit() else _unix_time(date, now)
                found.rows[name] = Row(read_size(size), *times[date])
            except ValueError:
                found.garbled.append(line)
    return found


def _seconds(year: int, month: int, day: int, hour: int = 0, minute: int = 0) -> int:
    return int(datetime(year, month, day, hour, minute, tzinfo=UTC).timestamp())


def _unix_time(date: str, now: float) -> tuple[int, int]:
    name, day, last = date.split()
    month = _MONTHS.index(name.lower()) + 1
    if ":" not in last:
        return _seconds(int(last), month, int(day)), DAY
    hour, minute = map(int, last.split(":"))
    latest = now + 2 * DAY  # The server's zone may be ahead of ours.
    this_year = datetime.fromtimestamp(latest, UTC).year
    for year in range(this_year, this_year - 9, -1):  # Far enough back for a 29 February.
        with suppress(ValueError):
            if (time := _seconds(year, month, int(day), hour, minute)) <= latest:
                return time, MINUTE
    raise ValueError(date)


def _iis_time(date: str) -> tuple[int, int]:
    month, day, year, hour, minute = map(int, re.findall(r"\d+", date))
    if date.endswith("M"):
        hour = hour % 12 + (12 if date.endswith("PM") else 0)
    if year < 100:
        year += 2000 if year < 70 else 1900
    return _seconds(year, month, day, hour, minute), MINUTE
