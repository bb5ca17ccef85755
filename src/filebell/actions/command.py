"""Runs a program, with no shell, for each event or batch."""

import os
import signal
from collections.abc import Sequence

from filebell import text
from filebell.actions.arguments import FIELDS, Arguments, values_of
from filebell.actions.base import DONE, UNSTARTED, Action, Outcome, Report
from filebell.actions.outlet import Outlet
from filebell.actions.program import find_program
from filebell.actions.slot import Slot
from filebell.config.definitions import Effort
from filebell.errors import cause
from filebell.model import Delivery

_VARIABLES = {field: f"FILEBELL_{field.upper()}".encode() for field in (*FIELDS, "attempt")}
_WITHHELD = {b"FILEBELL_PASSWORD", b"FILEBELL_TOKEN", b"FILEBELL_STORE", *_VARIABLES.values()}
# Linux takes 128 KB in one variable, and the ids of a batch go in one.
_MOST_FILES = 6000


class Command(Action):
    def __init__(
        self, key: str, effort: Effort, command: Sequence[str], stdout: Outlet, stderr: Outlet
    ) -> None:
        super().__init__(key, effort)
        self._arguments = Arguments(command, self.batch)
        self._program = find_program(command[0])
        self._outlets = stdout, stderr
        self._environment = {k: v for k, v in os.environb.items() if k not in _WITHHELD}
        self._argument_bytes = os.sysconf("SC_ARG_MAX") // 2
        self._slots: list[Slot] = []
        self._free: list[Slot] = []

    def room(self) -> int:
        return min(self.batch, _MOST_FILES)

    async def run(self, deliveries: Sequence[Delivery], report: Report) -> None:
        if len(deliveries) > 1:
            fitting = self._fitting(deliveries)
            report(deliveries[fitting:], UNSTARTED)
            deliveries = deliveries[:fitting]
        if not self._free:
            self._slots.append(Slot(*self._outlets, str(self.site.commands_lock)))
            self._free.append(self._slots[-1])
        slot = self._free.pop()
        try:
            report(deliveries, await self._run(slot, deliveries))
        finally:
            self._free.append(slot)

    def _fitting(self, deliveries: Sequence[Delivery]) -> int:
        left = self._argument_bytes
        for place, delivery in enumerate(deliveries):
            left -= len(text.to_bytes(delivery.path)) + 40
            if left < 0 and place:
                return place
        return len(deliveries)

    async def _run(self, slot: Slot, deliveries: Sequence[Delivery]) -> Outcome:
        values = values_of(deliveries[0], local=deliveries[0].path)
        if self.batch > 1:
            values = {"watch": values["watch"]}
        environment = self._environment | {
            _VARIABLES[field]: text.to_bytes(value) for field, value in values.items()
        }
        paths = []
        if self._arguments.takes_many:
            paths = [delivery.path for delivery in deliveries]
            environment[b"FILEBELL_IDS"] = " ".join(d.id for d in deliveries).encode()
            environment[b"FILEBELL_ATTEMPTS"] = b" ".join(b"%d" % d.attempt for d in deliveries)
        argv = self._arguments.fill(values, paths)
        try:
            code = await slot.run(self._program, argv, environment, self.effort.timeout)
        except OSError as error:
            return Outcome("failed", f"no start of {argv[0]} ({cause(error)})")
        if code == 0:
            return Outcome("done", output=slot.output) if slot.output else DONE
        return Outcome("failed", self._problem(code), slot.output)

    def _problem(self, code: int | None) -> str:
        if code is None:
            return f"a timeout after {text.duration(self.effort.timeout or 0)}"
        return f"exit {code}" if code > 0 else f"signal {-code} ({signal.strsignal(-code)})"

    def close(self) -> None:
        for slot in self._slots:
            slot.close()
