"""Runs an action one time, outside any watch: as a workflow's task, or as a test."""

import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filebell.actions.base import INTERRUPTED, Action, Outcome, Site
from filebell.actions.registry import make_action
from filebell.actions.supplies import Supplies, Use
from filebell.config.actions import ActionDefinition
from filebell.errors import FilebellError, UsageError, cause
from filebell.model import ALERTS, Delivery, Details, Origin
from filebell.sources.base import Source


def bare_delivery(
    id_number: int, tag: str, name: str, kind: str, parameters: Mapping[str, str]
) -> Delivery:
    """One with no file. Its id is made of the first two, and `name` stands for the watch's."""
    now = time.time_ns()
    return Delivery(
        number=id_number, origin=Origin(0, 0, name, tag, ""), relpath="", kind=kind,
        version=b"", fingerprint=b"", size=0, modified=now, detected=now // 1_000_000,
        stays_until=0.0, state="running", action="", attempt=1,
        details=Details(parameters=dict(parameters)) if parameters else None,
    )  # fmt: skip


async def run_once(
    definition: ActionDefinition,
    supplies: Supplies,
    use: Use,
    delivery: Delivery,
    source: Source | None = None,
    commands_lock: Path | None = None,
) -> Outcome:
    """One attempt, with no retry. `source` holds the delivery's file, and stays open."""
    try:
        action = make_action(definition, supplies, use)
        if not (delivery.has_file and source) and not set(ALERTS) & set(action.kinds):
            return Outcome("failed", f"no file for the {definition.kind} action to work on")
        await action.check(supplies.sources, first_start=False)
        scratch = _beside(commands_lock) if commands_lock else _scratch(supplies.home)
    except UsageError as error:
        return refused(error)
    except (FilebellError, OSError) as error:
        return Outcome("outage", cause(error))
    with scratch as name, supplies.using([definition]):
        folder, sources = Path(name), {delivery.origin.root_id: source} if source else {}
        lock = commands_lock or folder / "lock"
        site = Site(sources, lock, folder, folder, lambda: None, lambda: None)
        return await _run(action, site, delivery)


def refused(error: UsageError) -> Outcome:
    return Outcome("failed", f"a wrong setting ({str(error).rstrip('.')})")


def _scratch(home: Path) -> "TemporaryDirectory[str]":
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return TemporaryDirectory(prefix="once-", dir=home, ignore_cleanup_errors=True)


@contextmanager
def _beside(lock: Path) -> Iterator[str]:
    """Only a download makes it. What a crash leaves there, the next attempt removes."""
    try:
        yield (folder := f"{lock}.downloads")
    finally:
        shutil.rmtree(folder, ignore_errors=True)


async def _run(action: Action, site: Site, delivery: Delivery) -> Outcome:
    outcomes = [INTERRUPTED]
    await action.open(site)
    try:
        await action.run([delivery], lambda some, outcome: outcomes.extend([outcome] * len(some)))
    finally:
        action.close()
    if outcomes[-1].result == "unstarted":
        return Outcome("failed", "a file that has changed or gone since its event")
    return outcomes[-1]
