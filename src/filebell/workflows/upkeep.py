"""Takes over the jobs of lost nodes, and clears away what is old."""

import asyncio
import math

from filebell.config.values import DAY
from filebell.engine import presence
from filebell.engine.locks import NodeLock
from filebell.engine.node import Node
from filebell.ledger import nodes, run_tasks, runs
from filebell.ledger.query import Transaction
from filebell.workflows import awaiting, lots, reruns
from filebell.workflows.board import Board
from filebell.workflows.queues import Queues, id_of

KEPT = 90 * DAY
_LOOK_EVERY, _SWEEP_EVERY, _PRUNE_EVERY = 0.5, 10.0, DAY / 24


class Upkeep:
    def __init__(self, node: Node, board: Board, queues: Queues) -> None:
        self._node, self._board, self._queues = node, board, queues
        self._trusted: set[str] = set()
        self._started = node.clock.now()
        self._swept = self._pruned = -math.inf
        self._some_are_queued = False

    async def turn(self) -> None:
        now, trusted = self._node.clock.now(), await self._board.read(self._trust)
        if trusted != self._trusted or now > self._swept + _SWEEP_EVERY:
            await self._sweep()
            self._trusted, self._swept = trusted, now
        if self._some_are_queued:  # The ledger does not show that of a lost node's jobs.
            self._queues.wake(self._queues.places)
        if now > self._pruned + _PRUNE_EVERY:
            self._pruned = now
            while await self._board.write(runs.prune, self._node.clock.cautious_wall() - KEPT):
                await asyncio.sleep(0.01)
        await asyncio.sleep(_LOOK_EVERY)

    def _trust(self, tx: Transaction) -> set[str]:
        """The nodes that keep their jobs. After an outage, the silent get time to speak."""
        node = self._node
        trusted = {other.id for other in presence.living(tx, node.home)}
        in_touch_for = node.clock.now() - max(node.heard_since, self._started)
        if tx.is_shared and (node.id not in trusted or in_touch_for < 2 * presence.BEAT):
            everyone = (other.id for other in nodes.read_all(tx))
            trusted |= {n for n in everyone if NodeLock(node.home, n).is_held() is not False}
        return trusted | {node.id}

    async def _sweep(self) -> None:
        # In this order, neither a job that has just ended nor a node that has just come is lost.
        sent = await self._board.read(run_tasks.sent)
        holders = await self._queues.holders()
        trusted = await self._board.read(self._trust)
        if lost := {node for node in holders.values() if node} - trusted:
            await self._queues.recover(lost)
        self._some_are_queued = bool(lost) or None in holders.values()
        # As after a power cut, or in a ledger that was copied to another database.
        if dropped := {job: n for job, n in sent.items() if id_of(job) not in holders}:
            await self._board.write(lots.send_again, dropped)
        for run, reason in await self._board.read(reruns.abandoned):
            await self._board.write(awaiting.give_up, run.number, reason)
        await self._queues.forget_finished()
