"""The ledger as a running watch uses it: patiently, and only while it owns the watch."""

import asyncio
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from filebell.errors import TakenOver
from filebell.ledger import watches
from filebell.ledger.query import Transaction
from filebell.ledger.store import Busy, Ledger, Unwritable
from filebell.log import log

P = ParamSpec("P")
T = TypeVar("T")

_BUSY_PAUSE = 0.003
_FULL_PAUSE = 0.5
_LONG_WAIT = 10.0


class Books:
    """SQLite runs on the event loop: a commit is over sooner than a thread would wake.

    Waiting for another process or for room on the disk does not hold the loop.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.patient = False  # Whether to wait for as long as the ledger cannot be written.
        self.problem: str | None = None
        self.on_problem: Callable[[str], None] = lambda problem: None
        self._ledger = ledger
        self._ownership: tuple[int, int] | None = None

    def own(self, watch_id: int, lease: int) -> None:
        self._ownership = watch_id, lease

    async def read(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._insist(lambda: self._ledger.read(work, *args, **kwargs))

    async def write(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """`work` may be run more than once, so it must change nothing but the ledger."""

        def as_owner(tx: Transaction) -> T:
            if self._ownership and watches.lease(tx, self._ownership[0]) != self._ownership[1]:
                raise TakenOver("another process has taken over this watch")
            return work(tx, *args, **kwargs)

        return await self._insist(lambda: self._ledger.write(as_owner))

    async def _insist(self, transact: Callable[[], T]) -> T:
        waited = 0.0
        while True:
            try:
                result = transact()
            except (Busy, Unwritable) as error:
                pause = _BUSY_PAUSE if isinstance(error, Busy) else _FULL_PAUSE
                if isinstance(error, Unwritable) or waited > _LONG_WAIT:
                    if not self.patient:
                        raise
                    if self.problem != str(error):
                        log.error("%s Nothing fires until then, and nothing is lost.", error)
                        self.on_problem(str(error))
                    self.problem = str(error)
                waited += pause
                await asyncio.sleep(pause)
            else:
                if waited and self.problem:
                    self.problem = None
                    self.on_problem("")
                    log.warning("the ledger can be written again")
                return result
