"""`explain` for a caller with no account on this machine."""

import asyncio
from collections.abc import Sequence

from filebell.errors import NotFound, UsageError, cause
from filebell.ledger.store import Ledger
from filebell.operations.explain import Explanation, explain


def why(ledger: Ledger, path: str, watch_names: Sequence[str] = ()) -> list[Explanation]:
    """Runs a loop of its own, so call it in a thread."""
    if ".." in path.split("/") or "\0" in path:  # `..` would tell which files exist elsewhere.
        raise UsageError("the path holds `..` or a NUL character", "Give it without.")
    try:
        found = asyncio.run(explain(ledger, path, list(watch_names)))
    except OSError as error:
        raise UsageError(f"cannot look at that path: {cause(error)}", "Check it.") from None
    if not found and "/" not in path:
        raise NotFound("no watched folder has had a file of that name", "Check its spelling.")
    if not found:
        raise NotFound("that path is not in a watched folder", "The list of watches has them.")
    return found
