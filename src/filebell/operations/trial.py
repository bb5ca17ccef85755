"""Tries an action with a sample event, which the history does not keep."""

import os
import secrets
import time
from pathlib import Path
from stat import S_ISREG
from tempfile import TemporaryDirectory
from typing import Protocol, runtime_checkable

from msgspec.structs import replace

from filebell.actions.base import Outcome
from filebell.actions.once import bare_delivery, refused, run_once
from filebell.actions.registry import make_action
from filebell.actions.supplies import Supplies, Use
from filebell.config.actions import ActionDefinition, Start
from filebell.errors import UsageError, cause
from filebell.model import Details

SAMPLE_WATCH, SAMPLE_NAME = "filebell-test", "filebell-test.txt"
_SAMPLE = b"filebell made this file to test an action. It can be deleted.\n"


@runtime_checkable
class Probing(Protocol):
    """An action whose receivers could not tell a sample from a real event."""

    async def probe(self) -> Outcome:
        """Reaches the server, and sends no event. Neither `check` nor `open` comes before it."""


async def try_action(
    definition: ActionDefinition, supplies: Supplies, file: str | None = None
) -> Outcome:
    """Really runs it, once. Raises `UsageError` for a workflow, or a `file` that is none."""
    if isinstance(definition.settings, Start):
        hint = f"To try that, run: filebell start {definition.settings.workflow}"
        raise UsageError(f"the action {definition.name!r} starts a workflow", hint)
    try:
        action = make_action(definition, supplies, Use())
    except UsageError as error:
        return refused(error)
    if isinstance(action, Probing):
        return await action.probe()
    if file is not None:
        return await _run_on(Path(os.path.abspath(file)), definition, supplies)
    with TemporaryDirectory(prefix="filebell-test-") as folder:
        (sample := Path(folder, SAMPLE_NAME)).write_bytes(_SAMPLE)
        return await _run_on(sample, definition, supplies)


async def _run_on(file: Path, definition: ActionDefinition, supplies: Supplies) -> Outcome:
    hint = "Give a local file, or none for a sample."
    try:
        facts = file.stat()
    except OSError as error:
        raise UsageError(f"cannot test with {file}: {cause(error)}", hint) from None
    if not S_ISREG(facts.st_mode):
        raise UsageError(f"cannot test with {file}: it is not a file", hint)
    source = supplies.sources.open(str(file.parent))
    # A new id each time, or a receiver would drop the second test as a repeat.
    bare = bare_delivery(time.time_ns() // 1000, secrets.token_hex(3), SAMPLE_WATCH, "created", {})
    delivery = replace(
        bare,
        origin=replace(bare.origin, prefix=source.prefix),
        relpath=file.name,
        size=facts.st_size,
        modified=facts.st_mtime_ns,
        details=Details(facts={"test": "true"}),
    )
    try:
        return await run_once(definition, supplies, Use(), delivery, source)
    finally:
        source.close()
