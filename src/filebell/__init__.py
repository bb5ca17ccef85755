"""filebell acts once on each complete file that arrives in a folder."""

from importlib import import_module
from typing import TYPE_CHECKING

from filebell.errors import FilebellError, UsageError

if TYPE_CHECKING:
    from filebell.api import AsyncWatcher, Event, Watcher, awatch, watch

__version__ = "0.1.0"
__all__ = ["AsyncWatcher", "Event", "FilebellError", "UsageError", "Watcher", "awatch", "watch"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # The engine takes a fifth of a second to import, which `filebell --help` should not pay.
        if name in __all__:
            return getattr(import_module("filebell.api"), name)
        raise AttributeError(f"module 'filebell' has no attribute {name!r}")
