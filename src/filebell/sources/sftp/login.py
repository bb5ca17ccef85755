"""Connects, verifies the server and signs in."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import asyncssh
from asyncssh import SSHKey

from filebell.config.connections import Connection
from filebell.errors import cause
from filebell.sources.remote.session import LoginRefused, Refused
from filebell.sources.sftp.credentials import Credentials
from filebell.sources.sftp.host_keys import HostKeys
from filebell.text import inert

_CHEAPEST_CIPHER_FIRST = "^aes128-gcm@openssh.com"
_KEY_SHOWN = "host key"


class _Client(asyncssh.SSHClient):
    """Gives the password once, whichever way the server asks for it."""

    def __init__(self, keys: HostKeys, password: str | None, progress: Callable[[], None]) -> None:
        self._keys, self._password, self._progress = keys, password, progress
        self.gave_password = self._began_dialogue = False
        self.unanswered = ""

    def validate_host_public_key(self, host: str, addr: str, port: int, key: SSHKey) -> bool:
        self._progress()
        return self._keys.accepts(key)

    def validate_host_ca_key(self, host: str, addr: str, port: int, key: SSHKey) -> bool:
        return key in self._keys.authorities

    def _stop_if_refused(self) -> None:
        if self.gave_password:
            raise asyncssh.PermissionDenied("Password refused")

    def password_auth_requested(self) -> str | None:
        self._stop_if_refused()
        self.gave_password = self._password is not None
        return self._password

    def kbdint_auth_requested(self) -> str | None:
        self._stop_if_refused()
        began, self._began_dialogue = self._began_dialogue, True
        return None if began or self._password is None else ""

    def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        if not prompts:
            return []
        # Prompts come in any language, but one for a password is never echoed.
        if len(prompts) == 1 and not prompts[0][1] and not self.gave_password:
            return [self.password_auth_requested() or ""]
        self.unanswered = inert(" ".join(prompt.strip() for prompt, _ in prompts)[:100])
        self._stop_if_refused()
        return None


async def sign_in(
    connection: Connection,
    secrets: Mapping[str, str],
    shared: dict[str, Any],
    progress: Callable[[], None],
) -> asyncssh.SSHClientConnection:
    address = connection.address
    place: dict[str, Any] = {
        "host": address.host,
        "port": address.port or (),
        "username": address.user or (),
        "gss_host": None,
        "x509_trusted_certs": None,
    }
    try:
        ssh = await asyncio.to_thread(
            asyncssh.SSHClientConnectionOptions, config=(), client_keys=None, **place
        )
        keys = await asyncio.to_thread(HostKeys, connection, ssh)
        credentials = await asyncio.to_thread(Credentials, connection, secrets, ssh)
        options = place | credentials.options
        if not ssh.config.get("Ciphers"):
            options["encryption_algs"] = _CHEAPEST_CIPHER_FIRST
        while algorithms := keys.algorithms(shared.get(_KEY_SHOWN)):
            client, rejected = _Client(keys, credentials.password, progress), len(keys.rejected)
            configured = ssh.config.get("HostKeyAlgorithms") and not rejected
            try:
                signed_in = await asyncssh.connect(
                    client_factory=lambda client=client: client,
                    known_hosts=([], [], keys.revoked),  # So that the client is asked about each.
                    server_host_key_algs=() if configured else algorithms,
                    agent_forwarding=False,
                    **options,
                )
            except (asyncssh.Error, OSError) as error:
                if len(keys.rejected) > rejected:
                    continue
                if rejected and isinstance(error, asyncssh.KeyExchangeFailed):
                    break  # It has no other kind of key.
                raise _explain(error, ssh, client, credentials) from None
            shared[_KEY_SHOWN] = signed_in.get_server_host_key()
            return signed_in
    except ValueError as error:
        problem = f"cannot use the SSH settings: {inert(cause(error))}"
        raise Refused(problem, "Check the user name, ~/.ssh/config and the keys.") from None
    raise keys.refusal()


def _explain(
    error: asyncssh.Error | OSError,
    ssh: asyncssh.SSHClientConnectionOptions,
    client: _Client,
    credentials: Credentials,
) -> OSError:
    words = inert(cause(error))
    if isinstance(error, asyncssh.HostKeyNotVerifiable):
        return Refused(f"the host key is not accepted: {words}", "Ask the server's owner about it.")
    if isinstance(error, asyncssh.KeyExchangeFailed):
        hint = "An old algorithm can be allowed for this host in ~/.ssh/config."
        return Refused(f"cannot agree on encryption: {words}", hint)
    # Some servers hang up on a wrong password, or after too many keys.
    hung_up = isinstance(error, asyncssh.DisconnectError) and (
        "authentication" in words.lower()
        or (client.gave_password and not isinstance(error, asyncssh.ConnectionLost))
    )
    if not (hung_up or isinstance(error, asyncssh.PermissionDenied)):
        return error if isinstance(error, OSError) else ConnectionError(words)
    if client.unanswered:
        hint = f"The server asks '{client.unanswered}', which filebell cannot answer. Use a key."
    elif client.gave_password:
        hint = "Check the user name and the password."
    elif credentials.locked:
        hint = f"Give the passphrase of {credentials.locked[0]}, or add that key to the agent."
    elif credentials.password is not None:
        hint = "The server takes no password. Give a key that it accepts, with --key-file."
    else:
        hint = "Check the user name, and give a password or a key that the server accepts."
    return LoginRefused(f"the login of {ssh.username} was refused", hint)
