"""Chooses what to sign in with, so that a refusal costs the account as little as it can."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

import asyncssh

from filebell.config.connections import Connection
from filebell.errors import cause
from filebell.sources.remote.session import Refused

_USUAL_KEYS = ("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")
_BY_PASSWORD = ("password", "keyboard-interactive")


class Credentials:
    """Making one reads and decrypts keys, and so may block."""

    def __init__(
        self,
        connection: Connection,
        secrets: Mapping[str, str],
        ssh: asyncssh.SSHClientConnectionOptions,
    ) -> None:
        self.password = secrets.get("password")
        self._passphrase = secrets.get("passphrase", self.password)
        self._keys: list[asyncssh.SSHKeyPair] = []
        self._agent: dict[str, Any] = {}
        self._keys_first = True
        self.locked: list[str] = []
        if connection.key_file:
            self._use_key_file(connection.key_file, "passphrase" in secrets)
        else:
            self._find_keys(ssh)

    @property
    def options(self) -> dict[str, Any]:
        order = ("publickey", *_BY_PASSWORD) if self._keys_first else (*_BY_PASSWORD, "publickey")
        return {"client_keys": self._keys, "preferred_auth": order, **self._agent}

    def _load(self, file: str) -> bool:
        """Says whether it took the passphrase."""
        with suppress(asyncssh.KeyImportError):
            self._keys += asyncssh.load_keypairs([file])
            return False
        self._keys += asyncssh.load_keypairs([file], self._passphrase)
        return True

    def _use_key_file(self, file: str, has_passphrase: bool) -> None:
        self._agent = {"agent_path": None}
        try:
            if self._load(file) and not has_passphrase:
                self.password = None  # It is the key's, so the server has no business with it.
        except (OSError, ValueError) as error:
            problem = f"cannot use the login key {file}: {cause(error)}"
            hint = "Give a private key, and its passphrase as `passphrase` or as the password."
            raise Refused(problem, hint) from None

    def _find_keys(self, ssh: asyncssh.SSHClientConnectionOptions) -> None:
        named = cast(Sequence[str] | None, ssh.config.get("IdentityFile"))
        places = map(os.path.expanduser, _USUAL_KEYS if named is None else named)
        files, unlocked = [file for file in places if os.access(file, os.R_OK)], False
        for file in files:
            try:
                unlocked |= self._load(file)
            except (OSError, ValueError):  # The agent may hold it.
                self.locked.append(file)
        # Each key that is offered in vain counts as a failed attempt.
        self._keys_first = self.password is None or unlocked or bool(named and files)
        if ssh.config.get("IdentitiesOnly") or (self.password and self._keys_first):
            identities = _public_halves(files)
            self._agent = {"agent_identities": identities} if identities else {"agent_path": None}


def _public_halves(files: list[str]) -> list[asyncssh.SSHKey]:
    keys = []
    for file in (*files, *(file + ".pub" for file in files)):
        with suppress(OSError, ValueError):
            keys.append(asyncssh.read_public_key(file))
    return keys
