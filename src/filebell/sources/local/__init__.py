"""Folders on this machine, mounted shares included."""

from filebell.sources.local.source import LocalSource

__all__ = ["LocalSource"]
