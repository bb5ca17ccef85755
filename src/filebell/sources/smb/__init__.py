"""Folders on Windows and Samba shares, over SMB3."""

from filebell.sources.smb.source import SmbSource

__all__ = ["SmbSource"]
