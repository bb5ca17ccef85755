"""Paths that hold `{date:FORMAT}`."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from filebell.errors import UsageError

_DATE = re.compile(r"\{date(?::([^{}]+))?\}")
_PLAIN_DATE = "%Y-%m-%d"
_OF_SEVERAL_FIELDS = {"%F", "%D", "%T", "%R", "%x", "%X", "%s", "%j", "%V", "%U", "%W", "%G"}


def check(template: str) -> None:
    if stray := re.search(r"\{(?:date\b[^}]*\}?|\w+(?::[^}]*)?\})", _DATE.sub("", template)):
        raise UsageError(
            f"{stray[0]} cannot be filled in", "A folder can hold only a date, as {date:%Y/%m/%d}."
        )


@lru_cache(maxsize=64)
def fill(template: str, timestamp: int, timezone: str | None) -> str:
    day = datetime.fromtimestamp(timestamp, ZoneInfo(timezone) if timezone else None)
    return _DATE.sub(lambda found: _spell(day, found[1] or _PLAIN_DATE), template)


def _spell(day: datetime, form: str) -> str:
    """`strftime` fails on the bytes of a name that are not text."""
    return re.sub(r"[ -~]+", lambda found: day.strftime(found[0]), form)


def split(template: str) -> tuple[str, str]:
    """The folder that is the same on every day, and the dated rest."""
    found = _DATE.search(template)
    if not found:
        return template, ""
    cut = template.rfind("/", 0, found.start()) + 1
    return template[:cut], template[cut:]


def pattern(template: str) -> str:
    """A regex for what the template gives on any day."""
    parts = _DATE.split(template)
    dates = (_date_pattern(form or _PLAIN_DATE) for form in parts[1::2])
    return "".join(re.escape(text) + next(dates, "") for text in parts[::2])


def _date_pattern(form: str) -> str:
    # Between them these have every year of the century, day of the year, hour and minute.
    days = [
        datetime(2000 + n % 100, 1, 1, n % 24, n % 60, n % 60) + timedelta(n) for n in range(366)
    ]

    def piece(found: re.Match[str]) -> str:
        if not found[0].startswith("%"):
            return re.escape(found[0])
        spellings = {_spell(day, found[0]) for day in days}
        if found[0] in _OF_SEVERAL_FIELDS:
            spellings = {re.sub(r"\d", "\0", spelling) for spelling in spellings}
        return f"(?:{'|'.join(map(re.escape, sorted(spellings)))})".replace("\0", r"\d")

    return re.sub(r"%-?.|[^%]+", piece, form)
