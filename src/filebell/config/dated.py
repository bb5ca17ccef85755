"""Paths that hold `{date:FORMAT}`."""

import re
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from filebell.errors import UsageError

_DATE = re.compile(r"\{date(?::([^{}]+))?\}")
_PLAIN_DATE = "%Y-%m-%d"


def check(template: str) -> None:
    if stray := re.search(r"\{(?:date\b[^}]*\}?|\w+(?::[^}]*)?\})", _DATE.sub("", template)):
        raise UsageError(
            f"{stray[0]} cannot be filled in", "A folder can hold only a date, as {date:%Y/%m/%d}."
        )


@lru_cache(maxsize=64)
def fill(template: str, timestamp: int, timezone: str | None) -> str:
    day = datetime.fromtimestamp(timestamp, ZoneInfo(timezone) if timezone else None)
    return _DATE.sub(lambda found: day.strftime(found[1] or _PLAIN_DATE), template)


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
    def piece(found: re.Match[str]) -> str:
        if not found[0].startswith("%"):
            return re.escape(found[0])
        sample = datetime(2001, 11, 22, 13, 14, 15).strftime(found[0])
        digits = r"\d+" if "-" in found[0] else r"\d"
        return re.sub(
            r"\d|[^\W\d]+|.",
            lambda run: (
                digits if run[0].isdigit() else r"\w+" if run[0].isalpha() else "\\" + run[0]
            ),
            sample,
        )

    return re.sub(r"%-?.|[^%]+", piece, form)
