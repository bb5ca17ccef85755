"""Finds and loads the config file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from filebell import text
from filebell.config.connections import Connection
from filebell.config.connections_section import read_connections
from filebell.config.problems import Problems, suggest
from filebell.config.validation import mapping, refuse_unknown
from filebell.config.yaml_tree import Node, read_tree
from filebell.errors import UsageError, cause

LARGEST = 4 * 1024 * 1024
DEFAULT = "filebell.yaml"
_NOT_VALIDATED = ("actions", "watches", "workflows")

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Config:
    path: str
    folder: str  # From which its relative paths count.
    connections: dict[str, Connection]
    not_validated: dict[str, Node] = field(repr=False)  # The other sections that it has.


def named_path(path: Location | None) -> str | None:
    """The config file, if the user has named one."""
    return os.fspath(path or os.environ.get("FILEBELL_CONFIG", "")) or None


def load_config(path: Location | None) -> Config:
    file = os.path.expanduser(named_path(path) or DEFAULT)
    folder, problems = os.path.dirname(os.path.abspath(file)), Problems(file)
    top = read_tree(_read(file), problems)
    sections = mapping(top, (), problems)
    refuse_unknown(top, ("connections", *_NOT_VALIDATED), (), problems)
    connections = read_connections(sections.get("connections", Node(None, 1)), folder, problems)
    if problems:
        raise problems.error()
    others = {name: sections[name] for name in _NOT_VALIDATED if name in sections}
    return Config(file, folder, connections, others)


def load_connections(path: Location | None) -> dict[str, Connection]:
    """With no path, from FILEBELL_CONFIG, or else ./filebell.yaml."""
    return load_config(path).connections


def find_connection(connections: Mapping[str, Connection], name: str) -> Connection:
    if name in connections:
        return connections[name]
    if ":" in name:  # It may hold a password.
        raise UsageError("a connection's name cannot be a URL", "Give its name in the config file.")
    advice = suggest(name, connections) if connections else "the config file defines none"
    raise UsageError(f"unknown connection {name!r}; {advice}")


def _read(file: str) -> bytes:
    try:
        with open(file, "rb") as stream:
            content = stream.read(LARGEST + 1)
    except OSError as error:
        hint = "Name it with --config or FILEBELL_CONFIG."
        raise UsageError(f"cannot read the config file {file}: {cause(error)}", hint) from None
    if len(content) > LARGEST:
        raise UsageError(
            f"the config file {file} is larger than {text.size(LARGEST)}",
            "Check that it is the right file.",
        )
    return content
