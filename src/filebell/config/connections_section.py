"""The `connections` section of a config file."""

import re
from importlib.metadata import entry_points
from typing import Annotated, Any

from pydantic import PlainValidator

from filebell.config.address import Address, is_url, parse_url
from filebell.config.connections import Connection, Secret
from filebell.config.problems import Place, Problems, suggest
from filebell.config.validation import Model, mapping, validate
from filebell.config.value_types import Cap, File, Flag, Remark, SecretValue, Text, Timeout, text
from filebell.config.yaml_tree import HIDDEN, Node
from filebell.errors import UsageError

_KEYS_OF = {
    "sftp": ("password", "key_file", "passphrase", "known_hosts", "host_key"),
    "ftp": ("password",),
    "ftps": ("password", "ca_file", "implicit_tls"),
    "smb": ("password", "domain"),
    "s3": ("endpoint", "region", "access_key", "secret_key", "ca_file"),
}
_ENDPOINT = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(/[^\s@]*)?")


def _url(value: Any) -> tuple[Address, str | None]:
    url = text(value).strip()
    advice = "write it like sftp://user@host:22/folder, with any / in a password as %2F"
    if not is_url(url):
        raise ValueError(f"not a URL; {advice}")
    try:
        address, password = parse_url(url)
    except UsageError as error:
        raise ValueError(f"{error.problem}; {error.hint[0].lower()}{error.hint[1:-1]}") from None
    scheme = address.scheme
    if scheme not in _KEYS_OF and not entry_points(group="filebell.sources", name=scheme):
        raise ValueError(f"no source is installed for {scheme}://; {suggest(scheme, _KEYS_OF)}")
    if scheme == "s3" and (address.user or password or address.port):
        raise ValueError(
            "an s3:// URL holds only a bucket and a prefix; use endpoint, access_key and secret_key"
        )
    return address, password


def _endpoint(value: Any) -> str:
    if not _ENDPOINT.fullmatch(endpoint := text(value)):
        raise ValueError("not an endpoint; write it like https://s3.example:9000, with no login")
    return endpoint


class _Entry(Model):
    advice = dict.fromkeys(
        ("user", "username", "host", "port", "path", "share", "bucket"),
        "that goes in the URL, as in url: sftp://user@host:22/folder",
    )

    url: Annotated[Any, PlainValidator(_url)]
    description: Remark = ""
    password: SecretValue = None
    key_file: File = None
    passphrase: SecretValue = None
    known_hosts: File = None
    host_key: Text = None
    ca_file: File = None
    implicit_tls: Flag = Connection.implicit_tls
    domain: Text = None
    endpoint: Annotated[str | None, PlainValidator(_endpoint)] = None
    region: Text = None
    access_key: SecretValue = None
    secret_key: SecretValue = None
    max_connections: Cap = None
    timeout: Timeout = Connection.timeout


def read_connections(section: Node, folder: str, problems: Problems) -> dict[str, Connection]:
    connections = {}
    for name, node in mapping(section, ("connections",), problems).items():
        keys = "connections", node.label
        if node.label == HIDDEN:
            message = "not a name; use up to 128 letters, digits, spaces, dots, - and _"
            problems.add(Place(node.line, keys), message)
        if not isinstance(node.value, dict):
            message = "expected a connection's keys; indent url: and the others below its name"
            problems.add(Place(node.line, keys), message)
            continue
        _check_together(node, keys, problems)
        if entry := validate(_Entry, node, keys, problems, context=folder):
            values = dict(entry)
            address, password = values.pop("url")
            if password:
                values["password"] = Secret("text", password)
            connections[name] = Connection(address=address, name=name, **values)
    return connections


def _check_together(node: Node, keys: tuple[str, ...], problems: Problems) -> None:
    """On the node, so that these show even where a single value is wrong too."""
    given = node.entries

    def refuse(key: str, message: str) -> None:
        problems.add(Place(given[key].line, (*keys, key)), message)

    try:
        address, password = _url(given["url"].value)
    except (KeyError, ValueError):
        return  # The model reports it.
    for key in given if address.scheme in _KEYS_OF else ():
        schemes = [f"{scheme}://" for scheme, own in _KEYS_OF.items() if key in own]
        if schemes and key not in _KEYS_OF[address.scheme]:
            refuse(key, f"not for {address.scheme}://, only {', '.join(schemes)}; remove it")
    if password and "password" in given:
        refuse("password", "the URL holds a password too; remove one of them")
    if address.scheme == "s3":
        for key, other in ("access_key", "secret_key"), ("secret_key", "access_key"):
            if key in given and other not in given:
                refuse(key, f"it needs {other!r} too; add that")
