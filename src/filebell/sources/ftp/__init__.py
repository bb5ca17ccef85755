"""Folders on FTP and FTPS servers."""

from filebell.sources.ftp.source import FtpSource

__all__ = ["FtpSource"]
