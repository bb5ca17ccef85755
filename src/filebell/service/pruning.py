"""Prunes the history of watches that are disabled or removed. The others prune their own."""

import asyncio
from collections.abc import Callable

from filebell.config.catalogue import Catalogue
from filebell.engine import housekeeper
from filebell.engine.node import Node
from filebell.ledger import watches
from filebell.ledger.query import Transaction


async def run(node: Node, catalogue: Callable[[], Catalogue]) -> None:
    while True:
        for watch_id, kept in (await node.books.read(_idle, catalogue())).items():
            await housekeeper.prune(node.books, watch_id, node.clock.cautious_wall() - kept)
        await asyncio.sleep(housekeeper.PRUNE_EVERY)


def _idle(tx: Transaction, catalogue: Catalogue) -> dict[int, float]:
    """For how long each keeps its history."""
    idle = {}
    for stored in watches.read_all(tx):
        if served := catalogue.watches.get(stored.name):
            if stored.served and not served.enabled:
                idle[stored.id] = served.watch.keep_history
        elif (
            stored.served and stored.definition and ("watches", stored.name) not in catalogue.broken
        ):
            idle[stored.id] = stored.definition.keep_history
    return idle
