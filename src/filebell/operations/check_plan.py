"""Works out which connections and folders `filebell check` tries. Nothing here connects."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

from filebell.config.address import is_url, parse_url
from filebell.config.connections import Connection
from filebell.config.file import DEFAULT, Config, find_connection, load_config, named_path
from filebell.config.logins import Logins
from filebell.config.value_types import local_path, text
from filebell.config.yaml_tree import Node
from filebell.errors import UsageError
from filebell.sources import source_type


@dataclass(frozen=True)
class Target:
    kind: Literal["connection", "folder"]
    location: str  # With no password.
    connection: Connection | None = None
    watch: str | None = None
    error: UsageError | None = None  # Why it cannot be tried.


def find_config(sources: Sequence[str], options: Mapping[str, Any]) -> Config | None:
    """Only sources can be checked without one."""
    path = named_path(options.get("config"))
    if sources and not (path or options.get("connection") or os.path.exists(DEFAULT)):
        return None
    return load_config(path)


def plan(config: Config | None, sources: Sequence[str], options: Mapping[str, Any]) -> list[Target]:
    """Each connection, followed by its folders, and then the local folders."""
    folders = list(_watched(config)) if config else []
    if sources or options.get("connection"):
        logins = Logins(options)
        folders += [_folder(logins, source, os.getcwd()) for source in sources]
    groups: dict[Connection | None, list[Target]] = {
        connection: [] for connection in (config.connections.values() if config else ())
    }
    for folder in folders:
        groups.setdefault(folder.connection, []).append(folder)
    targets = []
    for connection, group in groups.items():
        if connection:
            address = connection.address
            targets.append(Target("connection", address.server, connection))
            # An account is often denied the top, so that is listed only for want of another.
            if address.path.strip("/") or not (group or address.scheme == "smb"):
                targets.append(Target("folder", str(address.join("")), connection))
            targets += group
    return list(dict.fromkeys(targets + groups.get(None, [])))


def _folder(logins: Logins, path: str, base: str, watch: str | None = None) -> Target:
    if not path:
        raise UsageError("a path is empty", "Name a folder; . is the current one.")
    location = logins.add_source(path)
    if not is_url(location):
        return Target("folder", local_path(location, base), watch=watch)
    address, _ = parse_url(location)
    source_type(address.scheme)
    return Target("folder", location, logins.connection_for(address), watch)


def _watched(config: Config) -> Iterator[Target]:
    logins = cache(partial(_logins, config.path))
    watches = config.not_validated.get("watches")
    for watch in watches.entries.values() if watches else ():
        name = watch.entries["connection"].value if "connection" in watch.entries else None
        if not isinstance(name, str | None):
            continue
        for path in _paths(watch):
            try:
                if name and not is_url(path):
                    connection = find_connection(config.connections, name)
                    location = str(connection.address.join(path))
                    yield Target("folder", location, connection, watch.label)
                else:
                    yield _folder(logins(name), path, config.folder, watch.label)
            except UsageError as error:
                yield Target("folder", f"{config.path}:{watch.line}", None, watch.label, error)


def _logins(file: str, connection: str | None) -> Logins:
    return Logins({"config": file, "connection": connection})


def _paths(watch: Node) -> Iterator[str]:
    """Those that can be read, since this section is not validated."""
    if paths := watch.entries.get("paths"):
        for item in paths.value if isinstance(paths.value, list) else [paths]:
            with suppress(ValueError):
                yield text(item.entries.get("path", item).value)
