"""Turns the options of `filebell watch`, which are also Python's keywords, into a definition."""

import difflib
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from filebell.config import dated
from filebell.config.address import is_url
from filebell.config.definitions import Disposal, Effort, Readiness, Selection, Watch, WatchedPath
from filebell.config.logins import Logins
from filebell.config.values import (
    DAY,
    Duration,
    Size,
    parse_age,
    parse_duration,
    parse_list,
    parse_size,
)
from filebell.errors import UsageError
from filebell.model import KINDS

Location = str | os.PathLike[str]

MOST_JOBS = 200
LARGEST_BATCH = 100_000


class Options(TypedDict, total=False):
    """The keywords of `filebell.watch`. docs/reference.md describes each."""

    match: str | Iterable[str] | None
    regex: str | Iterable[str] | None
    case_sensitive: bool
    ignore: str | Iterable[str] | None
    default_ignore: bool
    recursive: bool
    depth: int | None
    unit: Literal["file", "folder"]
    events: str | Iterable[str] | None
    skip_existing: bool
    min_size: Size | None
    min_age: Duration | None
    max_age: Duration | None
    settle: Duration | None
    stable_polls: int | None
    marker: str | None
    checksum: str | None
    interval: Duration | None
    poll: bool
    move_to: Location | None
    delete: bool
    copy_to: Location | None
    failed_to: Location | None
    timezone: str | None
    retries: int | None
    once: bool
    name: str | None
    keep_history: Duration | None
    accept_mount: bool
    connection: str | None
    config: Location | None
    password: str | None
    key_file: Location | None
    known_hosts: Location | None
    host_key: str | None
    ca_file: Location | None
    implicit_tls: bool


def check_keywords(options: Mapping[str, object]) -> None:
    for key in options.keys() - Options.__optional_keys__:
        close = difflib.get_close_matches(key, Options.__optional_keys__, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "See the reference for the keywords."
        raise UsageError(f"unknown option {key!r}", hint)
    for key, value in options.items():
        if Options.__annotations__[key] is bool and value not in (True, False, None):
            raise UsageError(f"{key}={value!r} will not do", "Give True or False.")


def read_watch(
    sources: Sequence[Location],
    options: Mapping[str, Any],
    command: Sequence[str] = (),
    logins: Logins | None = None,
) -> Watch:
    """Any secrets go to `logins`, and none into the watch."""
    logins = logins or Logins(options)
    if not sources:
        raise UsageError("no folder to watch", "Name one, as in: filebell watch inbox")
    if options.get("move_to") is not None and options.get("delete"):
        raise UsageError("--move-to and --delete exclude each other", "Choose one.")
    selection = _read_selection(options)
    places = dict.fromkeys(_absolute(logins.add_source(_path(source))) for source in sources)
    values = _parse(
        options,
        name=_name,
        events=_events,
        skip_existing=bool,
        interval=_interval,
        poll=bool,
        copy_to=lambda value: _copy_destination(value, logins),
        timezone=_timezone,
        keep_history=parse_duration,
        accept_mount=bool,
    )
    moves = _parse(options, move_to=_disposal, failed_to=_disposal)
    return Watch(
        paths=tuple(WatchedPath(place, selection) for place in places),
        readiness=_read_readiness(options),
        command=tuple(command),
        after=Disposal() if options.get("delete") else moves.get("move_to"),
        after_failure=moves.get("failed_to"),
        **values,
    )


def read_effort(options: Mapping[str, Any]) -> Effort:
    values = _parse(
        options,
        jobs=_whole_number(1, MOST_JOBS),
        batch=_whole_number(1, LARGEST_BATCH),
        retries=_whole_number(0, 1_000_000),
        timeout=parse_duration,
    )
    if values.get("timeout") == 0:
        raise UsageError("--timeout 0 would end every command at once", "Leave it out for none.")
    return Effort(**values)


def _read_selection(options: Mapping[str, Any]) -> Selection:
    values = _parse(
        options,
        match=parse_list,
        regex=lambda value: parse_list(value, commas=False),
        ignore=parse_list,
        case_sensitive=bool,
        default_ignore=bool,
        depth=_whole_number(0, 1000),
        unit=lambda value: _choice(value, ("file", "folder")),
    )
    if values.get("unit") == "folder" and "depth" in values:
        raise UsageError("--unit folder takes everything below a folder", "Leave --depth out.")
    if options.get("recursive") or values.get("unit") == "folder":
        values.setdefault("depth", None)
    return Selection(**values)


def _read_readiness(options: Mapping[str, Any]) -> Readiness:
    readiness = Readiness(
        **_parse(
            options,
            min_size=parse_size,
            min_age=parse_age,
            max_age=parse_age,
            settle=parse_duration,
            stable_polls=_whole_number(0, 1_000_000),
            marker=_companion,
            checksum=_checksum,
        )
    )
    if readiness.max_age is not None and (readiness.min_age or 0) >= readiness.max_age:
        raise UsageError(
            "no file can be older than --min-age and younger than --max-age", "Raise --max-age."
        )
    return readiness


def _parse(options: Mapping[str, Any], **parsers: Callable[[Any], Any]) -> dict[str, Any]:
    values = {}
    for key, parse in parsers.items():
        if options.get(key) not in (None, ()):
            try:
                values[key] = parse(options[key])
            except UsageError as error:
                option = "--" + key.replace("_", "-")
                raise UsageError(f"{option}: {error.problem}", error.hint) from None
    return values


def _whole_number(least: int, most: int) -> Callable[[object], int]:
    def parse(value: object) -> int:
        text = str(value).strip()
        if re.fullmatch(r"[0-9]{1,9}", text) and least <= int(text) <= most:
            return int(text)
        raise UsageError(f"{value!r} will not do", f"Give a whole number from {least} to {most}.")

    return parse


def _choice(value: object, choices: Sequence[str]) -> str:
    if (choice := str(value).lower()) in choices:
        return choice
    raise UsageError(f"{value!r} is unknown", f"Choose from {', '.join(choices)}.")


def _events(value: str | Iterable[str]) -> tuple[str, ...]:
    chosen = {_choice(item, KINDS) for item in parse_list(value)}
    if not chosen:
        raise UsageError("no event is named", f"Choose from {', '.join(KINDS)}.")
    return tuple(kind for kind in KINDS if kind in chosen)


def _interval(value: Duration) -> float:
    if 0.01 <= (seconds := parse_duration(value)) <= DAY:
        return seconds
    raise UsageError(f"{value!r} is out of range", "Give an interval from 10ms to 24h.")


def _name(value: str) -> str:
    if isinstance(value, str) and value.strip() and value.isprintable() and len(value) <= 128:
        return value
    raise UsageError(f"{value!r} will not do", "Give 1 to 128 printable characters.")


def _timezone(value: str) -> str:
    try:
        return ZoneInfo(str(value)).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UsageError(f"{value!r} is unknown", "Name a zone like Europe/Rome or UTC.") from None


def _path(value: Location) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text or "\0" in text:
        raise UsageError(f"{value!r} is not a path", "Name a folder; . is the current one.")
    return text


def _absolute(location: str) -> str:
    return location if is_url(location) else os.path.abspath(os.path.expanduser(location))


def _copy_destination(value: Location, logins: Logins) -> str:
    location = logins.add_destination(text) if is_url(text := _path(value)) else text
    dated.check(location)
    return _absolute(location)


def _disposal(value: Location) -> Disposal:
    if is_url(text := _path(value)):
        raise UsageError(
            "a file is moved within its own server, so this takes a path and not a URL",
            "To send it elsewhere, use --copy-to with --delete.",
        )
    dated.check(text)
    return Disposal(text, _absolute(text))


def _companion(value: str) -> str:
    rest, fields = re.subn(r"\{name\}|\{stem\}", "", str(value))
    if not rest or fields > 1 or re.search(r"[{}/*?\0]", rest):
        raise UsageError(
            f"{value!r} is not the name of a file beside the data",
            "Write it like {name}.done, {stem}.ok or _SUCCESS.",
        )
    return str(value)


def _checksum(value: str) -> str:
    bare = re.fullmatch(r"\.?(md5|sha1|sha256|sha512)", str(value), re.IGNORECASE)
    return f"{{name}}.{bare[1]}" if bare else _companion(value)
