"""Files that arrive while the watcher runs."""

import os
import statistics
import time

from bench import camel, contenders
from bench.harness import (
    check_each_once,
    check_number,
    cpu_seconds,
    installed,
    ratio,
    rename_all,
    show,
    timed,
    wait_for_words,
    write_all,
)

CLI, API = "filebell watch", "filebell.watch()"
_LATENCY_LIMITS = {"inotifywait loop": 2, "watchman": 0.1, camel.SAFE: 0.1, camel.DEFAULTS: 0.1}


def _peers(jobs):
    peers = {"watchdog": contenders.program("with_watchdog.py", str(jobs), "renamed")}
    if installed("inotifywait"):
        peers["inotifywait loop"] = contenders.inotifywait(jobs)
    if installed("watchman"):
        peers["watchman"] = contenders.watchman(jobs)
    return peers


def _api(style="sync"):
    return contenders.program("with_api.py", style, "{}")


def latency(bench):
    names, shares = bench.names(100), {}

    def measure(start):
        staging, folder, output = bench.filled(names), bench.folder(), bench.folder() / "out"
        output.touch()
        sent = []
        with start(bench, folder, output, ["/bin/date", "+%s%Nns"]) as process:
            used, began = cpu_seconds(process.pid), time.perf_counter()
            for name in names:
                sent.append(time.time_ns())
                os.rename(staging / name, folder / name)
                time.sleep(0.05)
            wait_for_words(output, b"ns", len(names))
            shares[start] = (cpu_seconds(process.pid) - used) / (time.perf_counter() - began)
        started = output.read_text().replace("ns", "").split()
        check_number(len(started), len(names))
        return statistics.median((int(b) - a) / 1e6 for a, b in zip(sent, started, strict=True))

    ours = {CLI: contenders.filebell(), API: _api(), "filebell.awatch()": _api("async")}
    peers = _peers(1) | camel.both(camel.commands)
    figures = bench.medians(ours | peers, measure)
    show("Rename to command start, median", figures, "ms")
    for name, start in (ours | peers).items():
        if name in figures:  # A short poll is paid for here.
            print(f"  {f'CPU of {name}':<42}{100 * shares[start]:>12.1f} % of a core")
    for name in ours:
        for peer, limit in _LATENCY_LIMITS.items():
            if peer in peers:
                ratio(figures, name, peer, at_most=limit)


def commands(bench):
    names = bench.names(5000)

    def measure(start):
        staging, folder, output = bench.filled(names), bench.folder(), bench.folder() / "out"
        output.touch()
        if start is None:
            (listing := bench.folder() / "names").write_text("\n".join(names))
            seconds, _ = timed(["xargs", "-a", listing, "-n1", "-P4", "/bin/echo"], output)
        else:
            with start(bench, folder, output, ["/bin/echo", "FILE"]):
                began = time.perf_counter()
                rename_all(staging, folder, names)
                wait_for_words(output, b".csv", len(names))
                seconds = time.perf_counter() - began
        check_each_once(output, names)
        return len(names) / seconds

    peers = _peers(4) | {f"{name}, one at a time": peer for name, peer in _peers(1).items()}
    ours = {
        "--jobs 4": contenders.filebell("--jobs", "4"),
        "--jobs 4 --batch 500": contenders.filebell("--jobs", "4", "--batch", "500"),
    }
    figures = bench.medians(ours | peers | {"xargs -n1 -P4": None}, measure)
    show(f"One command a file, four at a time, {len(names):,} files", figures, "files/s", 0)
    best = max((peer for peer in peers if peer in figures), key=figures.get)
    ratio(figures, "--jobs 4", best, at_least=1)
    ratio(figures, "xargs -n1 -P4", "--jobs 4", at_most=2)
    ratio(figures, "--jobs 4 --batch 500", best, at_least=10)


def burst(bench):
    names = bench.names(50_000)
    for arrival in ("renamed", "written"):

        def measure(start, arrival=arrival):
            staging = bench.filled(names) if arrival == "renamed" else None
            folder, output = bench.folder(), bench.folder() / "out"
            with start(bench, folder, output, []) as process:
                before = cpu_seconds(process.pid)
                # In lots, so that a watcher with no way back from an overflow loses nothing.
                for first in range(0, len(names), 1000):
                    lot = names[first : first + 1000]
                    rename_all(staging, folder, lot) if staging else write_all(folder, lot)
                    time.sleep(0.03)
                wait_for_words(output, b"/order-", len(names))
                time.sleep(0.2)
                seconds = cpu_seconds(process.pid) - before
            check_each_once(output, names)
            return seconds

        watchdog = contenders.program("with_watchdog.py", "1", arrival)
        ours = {CLI: contenders.filebell(), API: _api()}
        figures = bench.medians(ours | {"watchdog": watchdog}, measure)
        show(f"Live burst of {len(names):,} files, {arrival} into place", figures, "CPU s")
        for name in ours:
            ratio(figures, name, "watchdog", at_most=1.5)
