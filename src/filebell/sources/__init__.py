"""Places that hold files. Other packages add theirs under the entry point `filebell.sources`."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from filebell.config.address import Address, is_url, parse_url
from filebell.config.connections import Connection
from filebell.errors import UsageError
from filebell.sources.base import Source
from filebell.sources.local import LocalSource

if TYPE_CHECKING:
    from filebell.sources.remote.pool import Pools

_BUILT_IN = {
    "sftp": "sftp.SftpSource",
    "ftp": "ftp.FtpSource",
    "ftps": "ftp.FtpSource",
    "smb": "smb.SmbSource",
    "s3": "s3.S3Source",
}


class Sources:
    """Opens sources on one event loop. Those with the same connection share its sessions."""

    def __init__(self, connection_for: Callable[[Address], Connection] | None = None) -> None:
        self._connection_for = connection_for or (lambda address: Connection(address=address))
        self._pools: Pools | None = None
        self._lender = self

    def through(self, connections: Sequence[Connection]) -> "Sources":
        """Opens each URL with the connection that is for its server, sharing these sessions."""
        by_server = {connection.address.server: connection for connection in connections}
        borrower = Sources(lambda url: by_server.get(url.server) or self._connection_for(url))
        borrower._lender = self._lender
        return borrower

    def open(self, location: str, connection: Connection | None = None) -> Source:
        """Does not connect yet."""
        if not is_url(location):
            return LocalSource(location)
        from filebell.sources.remote.pool import Pools

        address, _ = parse_url(location)
        pools = self._lender._pools = self._lender._pools or Pools()
        kind = source_type(address.scheme)
        source: Source = kind(address, connection or self._connection_for(address), pools)
        return source

    def close(self) -> None:
        if self._pools:
            self._pools.close()


def source_type(scheme: str) -> Any:
    if scheme in _BUILT_IN:
        module, name = _BUILT_IN[scheme].split(".")
        return getattr(import_module(f"filebell.sources.{module}"), name)
    from importlib.metadata import entry_points

    for entry_point in entry_points(group="filebell.sources", name=scheme):
        return entry_point.load()
    known = ", ".join(f"{name}://" for name in _BUILT_IN)
    raise UsageError(f"no source is installed for {scheme}://", f"Use a local folder, or {known}.")
