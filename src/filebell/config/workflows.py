"""What a workflow is. Placeholders are still in its values, to be filled in for each run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from filebell.config.actions import ActionDefinition
from filebell.config.connections import Connection

Link = Literal["succeeded", "failed", "finished"]


@dataclass(frozen=True)
class WaitFile:
    paths: tuple[str, ...]  # Absolute, or URLs with no password.
    options: Mapping[str, Any]  # The keywords of `filebell.wait`, without those for signing in.
    connections: tuple[Connection, ...] = ()
    folder: str = ""  # For a path that begins with a placeholder, and is relative once filled in.


@dataclass(frozen=True)
class WaitEvent:
    event: str
    timeout: float | None = None


@dataclass(frozen=True)
class Raise:
    event: str


@dataclass(frozen=True)
class Sleep:
    seconds: float


@dataclass(frozen=True)
class Fail:
    reason: str


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    work: ActionDefinition | WaitFile | WaitEvent | Raise | Sleep | Fail
    needs: Mapping[str, Link] = field(default_factory=dict)
    join: Literal["all", "any"] = "all"
    allow_failure: bool = False
    worker: str | None = None
    description: str = ""


@dataclass(frozen=True, kw_only=True)
class Workflow:
    name: str
    tasks: Mapping[str, Task]
    enabled: bool = True
    schedule: tuple[str, ...] = ()  # Cron lines.
    timezone: str | None = None
    holidays: frozenset[date] = frozenset()  # The key `except`.
    missed: Literal["skip", "once"] = "once"
    overlap: Literal["skip", "queue", "allow"] = "skip"  # Of scheduled runs.
    day_starts: int = 0  # Seconds after midnight, at which `{date}` turns over.
    preconditions: tuple[WaitFile, ...] = ()
    parameters: Mapping[str, str] = field(default_factory=dict)
    events: tuple[str, ...] = ()
    on_failure: tuple[ActionDefinition, ...] = ()
    on_skip: tuple[ActionDefinition, ...] = ()
    worker: str | None = None
    description: str = ""
