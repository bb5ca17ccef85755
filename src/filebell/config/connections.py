"""How to reach a server and sign in to it."""

from dataclasses import dataclass, field, fields
from typing import Literal

from filebell.config.address import Address


@dataclass(frozen=True)
class Secret:
    """Where a secret is to be read from, each time that it is needed."""

    kind: Literal["text", "env", "file", "vault"]
    value: str = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Connection:
    address: Address
    name: str | None = None  # In the config file.
    description: str = field(default="", compare=False)
    password: Secret | None = None
    key_file: str | None = None
    passphrase: Secret | None = None  # Of the key. Without one, the password is tried.
    known_hosts: str | None = None
    host_key: str | None = None  # A fingerprint, SHA256:..., or a public key.
    ca_file: str | None = None
    implicit_tls: bool = False
    domain: str | None = None
    endpoint: str | None = None
    region: str | None = None
    access_key: Secret | None = None
    secret_key: Secret | None = None
    max_connections: int | None = None  # To its host. None leaves it to the protocol.
    timeout: float = 30.0  # How long a call may make no progress.

    @property
    def secrets(self) -> dict[str, Secret]:
        values = {key.name: getattr(self, key.name) for key in fields(self)}
        return {key: value for key, value in values.items() if isinstance(value, Secret)}
