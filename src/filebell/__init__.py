"""filebell acts once on each complete file that arrives in a folder."""

from importlib import import_module
from typing import TYPE_CHECKING

from filebell.errors import FilebellError, TimedOut, UsageError, refuse_windows

if TYPE_CHECKING:
    from filebell.actions.event import Event
    from filebell.api.waiting import await_file, wait
    from filebell.api.watchers import AsyncWatcher, Watcher
    from filebell.api.watching import awatch, watch
    from filebell.waiting.found import Found

__version__ = "0.1.0"
__all__ = [
    "AsyncWatcher", "Event", "FilebellError", "Found", "TimedOut", "UsageError", "Watcher",
    "await_file", "awatch", "wait", "watch",
]  # fmt: skip

_MODULES = {
    "Event": "actions.event",
    "Found": "waiting.found",
    **dict.fromkeys(("wait", "await_file"), "api.waiting"),
    **dict.fromkeys(("watch", "awatch"), "api.watching"),
    **dict.fromkeys(("Watcher", "AsyncWatcher"), "api.watchers"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # The ledger takes a fifth of a second to import, which a wait should not pay.
        if name in _MODULES:
            refuse_windows()
            return getattr(import_module(f"filebell.{_MODULES[name]}"), name)
        raise AttributeError(f"module 'filebell' has no attribute {name!r}")
