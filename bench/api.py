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
    ratios = ratios_of(bench, "the API", LISTS, prefix="/api/v1/")
    for what, starts in ("events and log", ("events", "log")), ("watches, a tenth due", "watches"):
        worst = max(ratio for query, ratio in ratios.items() if query.startswith(starts))
        compare(f"{what}, the worst ratio", worst, at_most=2)


def ratios_of(bench, what, queries, prefix=""):
    """Prints the times. In a query, {id} is the oldest event's."""
    counts = 1000, max(1000, int(1_000_000 * bench.scale))
    small, large = {}, {}
    with _served(bench, counts[0]) as over_few, _served(bench, counts[1]) as over_many:
        for query in queries:
            # In turns, so that a slow moment of the machine falls on both alike.
            path = prefix + query
            pairs = [(over_few(path), over_many(path)) for _ in range(15 * bench.rounds)]
            small[query], large[query] = map(statistics.median, zip(*pairs, strict=True))
    print(f"\nA page of {what}, with 1,000 watches: ms over {counts[0]:,} and {counts[1]:,} events")
    for query in queries:
        print(f"  {query:<42}{small[query]:>12.1f}{large[query]:>12.1f}")
    return {query: large[query] / small[query] for query in queries}


@contextmanager
def _served(bench, count):
    home, port = bench.folder(), free_port()
    history = typical(count)
    with Ledger(home) as ledger:
        oldest = ledger.write(write_history, history)[0]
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

        def measure(path):
            started = time.perf_counter()
            client.get(f"http://127.0.0.1:{port}{path.format(id=oldest)}").raise_for_status()
            return 1000 * (time.perf_counter() - started)

        yield measure
