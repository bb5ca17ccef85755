"""Usage: python -m bench [ROW]... [--rounds N] [--scale FRACTION]"""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from bench import api, kafka, live, remote, service, standing, takeover, waits, webhook
from bench.harness import Bench

ROWS = {
    "latency": live.latency,
    "commands": live.commands,
    "burst": live.burst,
    "backlog": standing.backlog,
    "restart": standing.restart,
    "idle": standing.idle,
    "watches": service.idle_watches,
    "takeover": takeover.takeover,
    "postgres": takeover.shared_backlog,
    "wait": waits.waits,
    "kafka": kafka.kafka,
    "webhook": webhook.webhook,
    "api": api.lists,
    **{name: remote.protocol(name) for name in remote.SERVERS},
}
# Parts of the rows above, so they run only when they are named.
PARTS = {
    "listings": remote.listings(*remote.SERVERS),
    **{f"{name}-20ms": remote.listings(name) for name in remote.SERVERS},
}

parser = argparse.ArgumentParser(prog="python -m bench")
parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS | PARTS)}")
parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of these")
parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of files")
parser.add_argument("--idle-seconds", type=float, default=60)
options = parser.parse_args()
if unknown := set(options.rows) - set(ROWS | PARTS):
    parser.error(f"unknown row {unknown.pop()}")

print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {platform.platform()}")
for row in options.rows or ROWS:
    with tempfile.TemporaryDirectory(prefix="filebell-bench-") as folder:
        (ROWS | PARTS)[row](
            Bench(Path(folder), options.rounds, options.scale, options.idle_seconds)
        )
