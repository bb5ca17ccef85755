"""Keeps one watch running, whatever goes wrong with it."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress

from filebell.actions.base import Action
from filebell.actions.supplies import Use
from filebell.config.actions import ActionDefinition
from filebell.config.served import ServedWatch
from filebell.engine.node import Node
from filebell.engine.routes import Routes
from filebell.engine.runner import Runner
from filebell.errors import FilebellError, TakenOver, UsageError, first_of
from filebell.ledger import watches
from filebell.log import current_watch, log
from filebell.service import expectations
from filebell.sources import Sources
from filebell.text import inert

MakeAction = Callable[[ActionDefinition, Use], Action]
Wanted = ServedWatch | str  # Or why its definition cannot be read here.

_PAUSES = (1, 2, 5, 10, 30)


def use_in(served: ServedWatch) -> Use:
    moves_files = bool(served.watch.after or served.watch.after_failure)
    return Use(watch=served.name, timezone=served.watch.timezone, moves_files=moves_files)


class Keeper:
    def __init__(
        self,
        name: str,
        watch_id: int,
        wanted: Wanted,
        node: Node,
        sources: Sources,
        make: MakeAction,
    ) -> None:
        self.wanted, self._name, self._watch_id = wanted, name, watch_id
        self._node, self._sources, self._make = node, sources, make
        self._runner: Runner | None = None
        self._problem: str | None = None
        self._failures = 0
        self.tried, self.stopping = asyncio.Event(), asyncio.Event()

    @property
    def is_busy(self) -> bool:
        return bool(self._runner and self._runner.running_actions)

    def stop(self, grace: float = math.inf) -> None:
        """With no limit, so that a reload cuts no action short and so repeats none."""
        if self.is_busy and not self.stopping.is_set():
            log.info("stopping; waiting for its actions to end", extra={"watch": self._name})
        self.stopping.set()
        if self._runner:
            self._runner.stop(grace)

    async def run(self) -> None:
        current_watch.set(self._name)
        while not self.stopping.is_set():
            try:
                await self._run_once()
            except Exception as errors:
                error = first_of(errors)
                if isinstance(error, TakenOver):
                    log.warning("another node has taken over")
                    break
                await self._note(error)
            self.tried.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stopping.wait(), _PAUSES[min(self._failures, 4)])
            self._failures += 1
        self.tried.set()

    async def _note(self, error: BaseException) -> None:
        expected = isinstance(error, FilebellError)
        problem = inert(str(error) if expected else f"filebell failed with {error!r}")
        if problem != self._problem:
            log.error("cannot run: %s", problem, exc_info=None if expected else error)
        self._problem = problem
        await self._node.books.write(watches.blame, self._watch_id, self._node.id, problem)

    async def _run_once(self) -> None:
        if isinstance(served := self.wanted, str):
            raise UsageError(served)
        definitions = {a.name: a for route in served.routes.values() for a in route}
        actions = {name: self._make(one, use_in(served)) for name, one in definitions.items()}
        routes = {kind: [actions[a.name] for a in route] for kind, route in served.routes.items()}
        self._runner = runner = Runner(
            served.watch,
            Routes(routes),
            self._node,
            halts_if_missing=served.missing_path == "stop",
            sources=self._sources.through(served.connections),
        )
        judging: list[asyncio.Task[None]] = []

        def on_watching() -> None:
            log.info("watching %s", ", ".join(path.source for path in served.watch.paths))
            self._problem = None
            self.tried.set()
            if served.expect:
                judging.append(tasks.create_task(expectations.keep(runner, served.expect)))

        runner.on_watching = on_watching
        try:
            async with asyncio.TaskGroup() as tasks:
                await runner.run()
                for task in judging:
                    task.cancel()
        finally:
            self._runner = None
        log.info("stopped")
