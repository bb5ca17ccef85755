"""The state of the watches, in Prometheus's text format."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.process_collector import ProcessCollector

from filebell.engine import presence
from filebell.ledger.query import Transaction
from filebell.operations.status import Status, statuses
from filebell.text import valid_unicode


def _seconds(moment: str | None) -> float | None:
    return datetime.fromisoformat(moment).timestamp() if moment else None


def _age(moment: str | None) -> float:
    return round(max(0, time.time() - (_seconds(moment) or time.time())), 3)


_BY_WATCH: dict[str, tuple[str, Callable[[Status], float | None]]] = {
    "watch_healthy": ("1 if the watch has no problem.", lambda s: s.healthy),
    "watch_late": ("1 if a deadline was missed and no file has come since.", lambda s: s.late),
    "waiting_files": ("Files that are not ready yet.", lambda s: s.waiting),
    "backlog_events": ("Events that are due.", lambda s: s.due),
    "running_events": ("Events that are being handled.", lambda s: s.running),
    "failed_events": ("Events that failed, and wait for a retry by hand.", lambda s: s.failed),
    "oldest_due_age_seconds": ("Of the oldest due event, or 0.", lambda s: _age(s.oldest_due)),
    "last_scan_timestamp_seconds": ("The last good scan.", lambda s: _seconds(s.last_scan)),
}


@dataclass(frozen=True)
class _Reading:
    watches: list[Status]
    nodes: int
    healthy: bool

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("filebell_healthy", "1 if this node works.", self.healthy)
        yield GaugeMetricFamily("filebell_nodes", "Nodes that are alive.", self.nodes)
        states = GaugeMetricFamily("filebell_watch_state", "Always 1.", labels=["watch", "state"])
        for status in self.watches:
            states.add_metric([valid_unicode(status.name), status.state], 1)
        yield states
        for name, (meaning, value_of) in _BY_WATCH.items():
            family = GaugeMetricFamily(f"filebell_{name}", meaning, labels=["watch"])
            for status in self.watches:
                if (value := value_of(status)) is not None:
                    family.add_metric([valid_unicode(status.name)], value)
            yield family
        yield from ProcessCollector(registry=None).collect()


def exposition(tx: Transaction, home: Path, healthy: bool) -> bytes:
    watches = statuses(tx, home, totals=False)
    return generate_latest(_Reading(watches, len(presence.living(tx, home)), healthy))
