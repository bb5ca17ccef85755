"""Folders on SFTP servers."""

import logging

from filebell.sources.base import Traits
from filebell.sources.remote.source import RemoteSource
from filebell.sources.sftp.session import SftpSession

logging.getLogger("asyncssh").addHandler(logging.NullHandler())
logging.getLogger("asyncssh").propagate = False


class SftpSource(RemoteSource[SftpSession]):
    session_type = SftpSession
    traits = Traits(default_settle=30, mtime_step=1)
    looks_a_call = 64
