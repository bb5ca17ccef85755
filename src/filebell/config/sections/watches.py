"""The keys of a watch."""

from dataclasses import replace
from typing import Any

from filebell.config import value_types as types
from filebell.config.holidays import EXCEPT
from filebell.config.problems import Place
from filebell.config.sections.files import LOCATION, READINESS, SELECTION, amount, option
from filebell.config.shapes import Either, Json, Many, Record, one_of
from filebell.config.value_types import CRON, FLAG, NAME, PERIOD, REMARK
from filebell.config.values import parse_duration
from filebell.errors import UsageError


def _action_name(value: Any) -> str:
    if isinstance(value, dict):
        raise UsageError("expected an action's name", "Define it under actions, and name it here.")
    return types.name(value)


def _check_expectation(body: Json, place: Place) -> None:
    if one_of(("by", "every"), body, place) == "every" and "within" in body:
        (place / "within").refuse("it is for 'by', and 'every' is its own window; remove it")
    if parse_duration(body.get("every") or 1) < 1:
        (place / "every").refuse("too short; give at least 1s")


_PATH = Record(
    {
        "path": (LOCATION, "A folder: a local path, a URL, or a path on the connection."),
        "connection": (NAME, "The connection that this path is on."),
        **SELECTION,
    },
    required=["path"],
    advice=dict.fromkeys(READINESS, "it holds for the whole watch, so put it beside paths"),
)
_ACTIONS = Many(replace(NAME, convert=_action_name))
_BY_EVENT = Record(
    {
        "created": (_ACTIONS, "For a new file."),
        "modified": (_ACTIONS, "For a new version of a file."),
        "deleted": (_ACTIONS, "For a file that has gone."),
        "failed": (_ACTIONS, "For an event whose last attempt has failed."),
        "late": (_ACTIONS, "For a missed deadline."),
        "unavailable": (_ACTIONS, "For a folder that cannot be seen."),
    },
    advice=dict.fromkeys(("command", "shell", "http"), "define it under actions, and name it here"),
)
_MOVE = Record(
    {"move": (option("move_to"), "The folder, which may hold {date:%Y/%m/%d}.")},
    required=["move"],
    advice={"delete": "write after: delete"},
)
_EXPECTATION = Record(
    {
        "by": (CRON, "The deadlines, as a cron line."),
        "every": (PERIOD, "The longest time without a file."),
        "within": (PERIOD, "How long before a deadline files count. Default: since midnight."),
        "match": (Many(option("match")), "Wildcards, which may hold {date:%Y%m%d}."),
        "min_files": (types.number(1, 10_000_000), "How many files are due. Default: 1."),
        "except": EXCEPT,
    },
    together=_check_expectation,
)

WATCH = Record(
    {
        "description": (REMARK, "Free text."),
        "enabled": (FLAG, "Default: true."),
        "owner": (REMARK, "Whose files these are."),
        "pool": (NAME, "The pool of nodes that runs it. Default: default."),
        "connection": (NAME, "The connection that its paths are on."),
        "paths": (Many(Either(LOCATION, _PATH), False), "Folders, each with any keys of its own."),
        **SELECTION,
        **READINESS,
        "skip_existing": (FLAG, "Whether to ignore what is there at the first scan ever."),
        "missing_path": (types.choice("wait", "stop"), "If a folder is missing. Default: wait."),
        "accept_mount": (FLAG, "Whether a folder may now be on another volume than at first."),
        "keep_history": (amount("keep_history"), "How long events are kept. Default: 90d."),
        "actions": (Either(_ACTIONS, _BY_EVENT), "By event. A list is for created and modified."),
        "after": (Either(types.choice("keep", "delete"), _MOVE), "After success. Default: keep."),
        "after_failure": (Either(types.choice("keep"), _MOVE), "After the last attempt."),
        "expect": (Many(_EXPECTATION), "When files are due. A missed deadline fires late."),
    },
    required=["paths"],
    advice={
        "events": "list the actions by event, as in actions: {deleted: [notify]}",
        "move_to": "write after: {move: FOLDER}",
        "delete": "write after: delete",
        "failed_to": "write after_failure: {move: FOLDER}",
        "copy_to": "define an action with copy: FOLDER, and name it in actions",
        "command": "define an action with that command, and name it in actions",
        **dict.fromkeys(("jobs", "batch", "retries", "timeout"), "that is a key of an action"),
    },
)
