"""`watch` and `awatch`: the same engine as the command line, with your loop as its action."""

from collections.abc import Iterable
from typing import Unpack

from filebell.api.session import Session
from filebell.api.watchers import AsyncWatcher, Watcher
from filebell.config.options import Options
from filebell.config.parsers import Location, flatten


def watch(*sources: Location | Iterable[Location], **options: Unpack[Options]) -> Watcher:
    """Gives an event for each complete file in the folders, once.

        for event in filebell.watch("inbox", match="*.csv", move_to="done"):
            load(event.path)

    An event is done when the loop asks for the next one. After an exception, a `break` or a crash
    it is delivered again, unless `event.done()` or `event.fail()` was called first.

    Returns once no file can be missed. Raises `UsageError` if an option or a folder is wrong.
    """
    session = Session(flatten(sources), options)
    watcher = Watcher(session)
    session.wait_until_watching()
    return watcher


def awatch(*sources: Location | Iterable[Location], **options: Unpack[Options]) -> AsyncWatcher:
    """The same as `watch`, for `async for`. A wrong folder is reported at the first step."""
    return AsyncWatcher(Session(flatten(sources), options))
