"""ctmfw's parameters, with its defaults and units, as a wait."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from filebell.config import parsers
from filebell.config.logins import Logins
from filebell.config.values import parse_age, parse_size
from filebell.config.wait import Wait, read_wait
from filebell.config.window import parse_moment
from filebell.errors import UsageError

POSITIONS = (
    *("path", "mode", "min_size", "search_interval", "size_interval", "iterations", "time_limit"),
    *("wildcard", "start_time", "stop_time", "min_age", "max_age"),
)
_DEFAULTS = {
    "mode": "CREATE", "min_size": 0, "search_interval": 60, "size_interval": 10, "iterations": 3,
    "time_limit": 0, "wildcard": "N",
}  # fmt: skip
_LEAST_SETTLE, _USUAL_SETTLE = 2, 10

Parameters = dict[str, Any]


def _one_of(*words: str) -> Callable[[str], str]:
    def parse(value: str) -> str:
        if value.upper() not in words:
            raise UsageError(f"{value!r} is unknown", f"Write {' or '.join(words)}.")
        return value.upper()

    return parse


def _size(value: str) -> int:
    long_unit = re.fullmatch(r"(?i)([0-9.]+)\s*(kilo|mega|giga)(?:bytes?)?", value)
    return parse_size(long_unit[1] + long_unit[2][0] if long_unit else value)


def _age(value: str) -> float | None:
    if value.upper() in ("0", "NO_MIN_AGE", "NO_MAX_AGE"):
        return None
    if not re.fullmatch(r"(?i)(?:[0-9]+\s*(?:min|[ymdh])\s*)+", value):
        raise UsageError(
            f"{value!r} is not an age", "Write it like 2Y10M3D5H or 2H10Min, in which M is months."
        )
    return parse_age(re.sub(r"(?i)m(?!in)", "mo", value)) or None


def _start(value: str) -> object:
    return None if value.upper() in ("NOW", "0") else parse_moment(value)


def _stop(value: str) -> object:
    """+HHMM is that long after the start, in seconds."""
    if after := re.fullmatch(r"\+([0-9]{2})([0-5][0-9])", value):
        return int(after[1]) * 3600 + int(after[2]) * 60 or None
    return None if value == "0" else parse_moment(value)


_number = parsers.whole_number(0, 10_000_000)
_PARSERS: dict[str, Callable[[str], object]] = {
    "path": parsers.path,
    "mode": _one_of("CREATE", "DELETE"),
    "min_size": _size,
    "wildcard": _one_of("Y", "N"),
    "start_time": _start,
    "stop_time": _stop,
    **dict.fromkeys(("search_interval", "size_interval", "iterations"), _number),
    **dict.fromkeys(("time_limit", "cyclic_interval"), _number),
    **dict.fromkeys(("min_age", "max_age"), _age),
}


def read_parameters(names: Sequence[str], words: Sequence[str]) -> Parameters:
    if len(words) > len(names):
        raise UsageError(
            f"{words[len(names)]!r} is one parameter too many",
            f"They are, in order: {', '.join(names).replace('_', ' ')}.",
        )
    parameters = {}
    for name, word in zip(names, words, strict=False):
        try:
            parameters[name] = _PARSERS[name](word if name == "path" else word.strip())
        except UsageError as error:
            hint = error.hint
            if name == "mode" and "." in word:
                hint += " Quote a path that has wildcards, or the shell expands it."
            raise UsageError(f"{name.replace('_', ' ')}: {error.problem}", hint) from None
    return parameters


def to_wait(given: Mapping[str, Any], logins: Logins, now: float) -> Wait:
    values: dict[str, Any] = {**_DEFAULTS, **given}
    options: dict[str, Any] = {
        "case_sensitive": True,
        "deleted": values["mode"] == "DELETE",
        "timeout": values["time_limit"] * 60 or None,
        "interval": min(max(1, values["search_interval"]), 86400),
        "start": values.get("start_time"),
    }
    if not options["deleted"]:
        unchecked = values["wildcard"] == "N" and re.search(r"[*?]", values["path"])
        settle = values["size_interval"] * values["iterations"]
        options |= {key: values.get(key) for key in ("min_age", "max_age")}
        # The original takes an unchecked file at first sight, even while it is being written.
        options["settle"] = min(max(settle, _LEAST_SETTLE), _USUAL_SETTLE) if unchecked else settle
        options["min_size"], options["stable_polls"] = 0 if unchecked else values["min_size"], 0
    stop = values.get("stop_time")
    if isinstance(stop, int):
        start = read_wait([values["path"]], options, logins, now).window.start
        stop = datetime.fromtimestamp(max(start, now) + stop).astimezone()
    return read_wait([values["path"]], options | {"stop": stop}, logins, now)
