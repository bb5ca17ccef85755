"""Lists of the API, over a short history and a long one."""

import json
import statistics
import time
from contextlib import contextmanager

import httpx

from bench.harness import FILEBELL, compare, running
from filebell.ledger import name_index
from filebell.ledger.store import Ledger
from filebell.text import iso_time
from tests.support.history import START, typical, write_history
from tests.support.servers.base import free_port

TOKEN = "the-token-of-the-benchmark-0123456789"
LISTS = [
    "events",
    "events?sort=detected",
    "events?watch=quiet",
    "events?state=failed",
    "events?state=due",
    "events?state=running",
    "events?watch=busy-0&state=failed",
    "events?event=deleted",
    f"events?until={iso_time((START + 500) * 1000)}",
    "events?name=needle",
    "events?name=order",
    "events?name=absent",
    "events?name=*.xml",
    "events?name=.csv&state=failed",
    "watches",
    "watches?sort=status",
    "log",
]


def lists(bench):
    counts = 1000, max(1000, int(1_000_000 * bench.scale))
    small, large = {}, {}
    with _served(bench, counts[0]) as over_few, _served(bench, counts[1]) as over_many:
        for query in LISTS:
            # In turns, so that a slow moment of the machine falls on both alike.
            pairs = [(over_few(query), over_many(query)) for _ in range(15 * bench.rounds)]
            small[query], large[query] = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"\nA page of the API, with 1,000 watches: ms over {counts[0]:,} and {counts[1]:,} events"
    )
    for query in LISTS:
        print(f"  {query:<42}{small[query]:>12.1f}{large[query]:>12.1f}")
    for what, starts in ("events and log", ("events", "log")), ("watches, a tenth due", "watches"):
        worst = max(large[query] / small[query] for query in LISTS if query.startswith(starts))
        compare(f"{what}, the worst ratio", worst, at_most=2)


@contextmanager
def _served(bench, count):
    home, port = bench.folder(), free_port()
    history = typical(count)
    with Ledger(home) as ledger:
        ledger.write(write_history, history)
        while ledger.read(name_index.fill, home):
            pass
    # In a pool with no node, so that the history stays as it is.
    names = {past.watch for past in history}
    names |= {f"idle-{number}" for number in range(1000 - len(names))}
    watches = {name: {"paths": f"/in/{name}", "pool": "none"} for name in sorted(names)}
    (config := home / "filebell.yaml").write_text(json.dumps({"watches": watches}))
    environment = bench.environment() | {"FILEBELL_HOME": str(home), "FILEBELL_TOKEN": TOKEN}
    argv = [FILEBELL, "serve", "-c", config, "--listen", f"127.0.0.1:{port}"]
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with (
        running(argv, "listening", env=environment),
        httpx.Client(headers=headers, timeout=120, trust_env=False) as client,
    ):

        def measure(query):
            started = time.perf_counter()
            client.get(f"http://127.0.0.1:{port}/api/v1/{query}").raise_for_status()
            return 1000 * (time.perf_counter() - started)

        yield measure
