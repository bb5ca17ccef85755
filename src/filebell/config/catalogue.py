"""All the definitions of a site, as written and as parsed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Final, Literal

from filebell.config.actions import ActionDefinition
from filebell.config.connections import Connection
from filebell.config.problems import Fault, label
from filebell.config.served import ServedWatch
from filebell.config.workflows import Workflow

Section = Literal["connections", "actions", "watches", "workflows"]
SECTIONS: Final[tuple[Section, ...]] = ("connections", "actions", "watches", "workflows")
NOUNS: Final = dict(zip(SECTIONS, ("connection", "action", "watch", "workflow"), strict=True))
Key = tuple[Section, str]


def title(key: Key) -> str:
    return f"{NOUNS[key[0]]} {label(key[1])!r}"


@dataclass(frozen=True, kw_only=True)
class Document:
    """One definition as JSON, in the shape that it has in a config file."""

    section: Section
    name: str
    body: dict[str, Any] = field(repr=False)  # In the store, its plain secrets are sealed.
    folder: str  # From which its relative paths count.
    file: str | None = None  # None if it was made in the console or the API.
    switch: bool | None = None  # What `enable` or `disable` last said, which beats `enabled`.
    version: int = 0  # Counts its changes in the store.
    # The dates in each file that an `except` names, so that other machines need not have it.
    holidays: Mapping[str, list[str]] = field(default_factory=dict, repr=False)
    faults: tuple[Fault, ...] = ()  # Where there is one, the body has None for the value.

    @property
    def key(self) -> Key:
        return self.section, self.name

    @property
    def title(self) -> str:
        return title(self.key)

    @property
    def enabled(self) -> bool:
        return self.body.get("enabled") is not False if self.switch is None else self.switch


@dataclass(frozen=True, kw_only=True)
class Catalogue:
    documents: Mapping[Key, Document] = field(default_factory=dict)
    connections: Mapping[str, Connection] = field(default_factory=dict)
    actions: Mapping[str, ActionDefinition] = field(default_factory=dict)
    watches: Mapping[str, ServedWatch] = field(default_factory=dict)
    workflows: Mapping[str, Workflow] = field(default_factory=dict)
    # Stored definitions that this machine cannot read, and why. They are in `documents` alone.
    broken: Mapping[Key, str] = field(default_factory=dict)
    secret_variables: frozenset[str] = frozenset()  # Kept from commands.
    uses: Mapping[Key, frozenset[Key]] = field(default_factory=dict)  # What each refers to.
