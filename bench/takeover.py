"""The ledger in PostgreSQL: how soon a lost node's watch goes on, and what a backlog costs."""

import json
import os
import signal
import statistics
import subprocess
import time
from contextlib import ExitStack

from bench.harness import (
    FILEBELL,
    check_each_once,
    compare,
    cpu_seconds,
    running,
    show,
    wait_for_words,
)
from tests.support.proxy import Proxy
from tests.support.servers.postgres import Postgres

LOSSES = {"killed": signal.SIGKILL, "frozen": signal.SIGSTOP, "stopped": signal.SIGTERM}
READY = b"Z\0\0\0\5"  # The server's last message of each round trip.


def takeover(bench):
    with Postgres(durable=True) as postgres:
        times = bench.medians(LOSSES, lambda loss: _until_next_action(bench, postgres, loss))
    show("From the loss of a node to the next action of its watch", times, "s", 1)
    compare("seconds", max(times.values()), at_most=15)


def _until_next_action(bench, postgres, loss):
    site = bench.folder()
    (site / "inbox").mkdir()
    config = {
        "actions": {"load": {"command": ["echo", "{name}"]}},
        "watches": {"inbox": {"paths": "inbox", "settle": 0, "actions": ["load"]}},
    }
    (site / "filebell.yaml").write_text(json.dumps(config))
    with postgres.database() as url, open(site / "out", "wb") as output, ExitStack() as nodes:
        argv = [FILEBELL, "serve", "--listen", "127.0.0.1:0", "--store", url]
        owner, _ = (
            nodes.enter_context(
                running(argv, "listening", env=bench.environment(), cwd=site, stdout=output)
            )
            for _ in range(2)
        )
        nodes.callback(owner.kill)
        # Just after a heartbeat, which is the worst case.
        seen = f"SELECT seen FROM nodes WHERE pid = {owner.pid}"
        last = postgres.sql(seen, url)
        while postgres.sql(seen, url) == last:
            time.sleep(0.02)
        owner.send_signal(loss)
        lost = time.perf_counter()
        while loss == signal.SIGTERM and b"inbox: stopped" not in owner.stderr.readline():
            pass
        (site / "inbox/a.csv").touch()
        wait_for_words(site / "out", b"a.csv", 1, patience=60)
        seconds = time.perf_counter() - lost
    check_each_once(site / "out", ["a.csv"])
    return seconds


def shared_backlog(bench):
    names = bench.names(20_000)
    with Postgres(durable=True) as postgres:
        for title, options in {"as JSON lines": [], "and moved": ["--move-to", "done"]}.items():
            costs = [_cost(bench, postgres, names, options) for _ in range(bench.rounds)]
            print(f"\nA backlog of {len(names):,} files on PostgreSQL, {title}")
            for what, *values in zip(_COSTS, *costs, strict=True):
                print(f"  {what:<42}{statistics.median(values):>12,.2f}")


_COSTS = ("CPU seconds of filebell", "CPU seconds of PostgreSQL", "round trips")


def _cost(bench, postgres, names, options):
    inbox, site, trips = bench.filled(names), bench.folder(), []
    with postgres.database() as url, Proxy(postgres.port) as proxy:
        proxy.filter = lambda data, upstream: trips.append(data.count(READY)) or data
        store = ["--store", postgres.url(url, proxy.port)]
        argv = [FILEBELL, "watch", inbox, "--once", "--settle", "0", *store, *options]
        environment = bench.environment()
        own, server = sum(os.times()[2:4]), cpu_seconds(postgres.process.pid)
        with open(site / "out", "wb") as output:
            subprocess.run(argv, cwd=site, env=environment, stdout=output, check=True)
        time.sleep(0.2)  # Until its sessions have been counted as ended.
        costs = sum(os.times()[2:4]) - own, cpu_seconds(postgres.process.pid) - server, sum(trips)
    check_each_once(site / "out", names)
    return costs
