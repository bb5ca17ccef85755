"""Calls a Python function with each event."""

import asyncio
import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from filebell import text
from filebell.actions.base import Action, Outcome, Report
from filebell.actions.call import Call, summary
from filebell.actions.daemons import in_daemon
from filebell.actions.event import Event
from filebell.actions.supplies import Supplies, Use
from filebell.config.actions import ActionDefinition, Python
from filebell.errors import UsageError
from filebell.model import Delivery
from filebell.sources import Sources

MOST_ABANDONED = 32

# By function, then file. A call that has timed out outlives its action, and even its watch.
_CALLS: dict[str, dict[str, Call]] = {}


def make(definition: ActionDefinition, supplies: Supplies, use: Use) -> Action:
    assert isinstance(definition.settings, Python)
    return Function(definition, definition.settings.target)


class Function(Action):
    def __init__(self, definition: ActionDefinition, target: str) -> None:
        super().__init__(definition.name, replace(definition.effort, batch=None))
        self._target, self._folder = target, definition.folder
        self._calls = _CALLS.setdefault(target, {})

    async def check(self, sources: Sources, first_start: bool) -> None:
        self._function = await in_daemon(load, self._target, self._folder)

    async def run(self, deliveries: Sequence[Delivery], report: Report) -> None:
        for delivery in deliveries:
            report([delivery], await self._call(delivery))

    async def _call(self, delivery: Delivery) -> Outcome:
        calls, timeout = self._calls, self.effort.timeout
        file = delivery.origin.prefix + delivery.relpath if delivery.relpath else delivery.id
        while (earlier := calls.get(file)) and not earlier.ended.done():
            if not await _ends(earlier, timeout):
                return Outcome("failed", "an earlier call for it that is still running")
        for ended in [key for key, call in calls.items() if call.ended.done()]:
            del calls[ended]
        if sum(call.is_abandoned for call in calls.values()) >= MOST_ABANDONED:
            return Outcome("outage", f"{MOST_ABANDONED} calls that timed out and are still running")
        calls[file] = call = Call(self._function, delivery, self.site)
        try:
            if await _ends(call, timeout):
                return call.ended.result()
        finally:
            if not call.ended.done():
                call.abandon()
        return call.settled or Outcome("failed", f"a timeout after {text.duration(timeout or 0)}")


async def _ends(call: Call, seconds: float | None) -> bool:
    waiting = asyncio.wrap_future(call.ended)
    try:
        return bool((await asyncio.wait([waiting], timeout=seconds))[0])
    finally:
        waiting.cancel()


@cache  # A workflow makes the action anew for each task.
def load(target: str, folder: str) -> Callable[[Event], object]:
    """Blocks for as long as the module takes to import."""
    module_name, _, name = target.partition(":")
    if folder not in sys.path:
        # Last, so that an email.py beside the config file hides nothing that filebell imports.
        sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        hint = f"It and what it imports must be in {folder}, or be installed beside filebell."
        hint = hint if isinstance(error, ImportError) else ""
        raise UsageError(f"cannot import {module_name} ({summary(error)})", hint) from None
    function: object = module
    for part in name.split("."):
        function = getattr(function, part, None)
    if not callable(function):
        place = getattr(module, "__file__", None) or module_name
        hint = "Check the name, and that no installed module has the name of yours."
        raise UsageError(f"{place} has no function {name!r}", hint)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise UsageError(f"{target} is a generator, so a call would do nothing", "Remove `yield`.")
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        raise UsageError(f"{target} must take one argument", f"Write def {name}(event).") from None
    except ValueError:  # Some built-in functions have no signature.
        pass
    return function
