"""`filebell wait`: starting, waking, and a crowded folder."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.harness import FILEBELL, check_number, installed, ratio, running, show, write_all

PYTHON = 'python -c "import asyncio"'
_REPEATS = 10


def waits(bench):
    alone, crowded = bench.filled(["ready.csv"]), bench.filled(bench.names(100_000))
    write_all(crowded, ["ready.csv"])
    time.sleep(10)  # The default settle time.
    _starting(bench, alone, crowded)
    for title, folder in (("an empty folder", bench.folder()), ("the crowded folder", crowded)):
        _waking(bench, title, folder)


def _starting(bench, alone, crowded):
    def measure(argv):
        return statistics.median(_milliseconds(argv) for _ in range(_REPEATS))

    ours = {
        "filebell wait": [FILEBELL, "wait", alone / "ready.csv"],
        "filebell ctmfw": [FILEBELL, "ctmfw", alone / "ready.csv", "CREATE", "0", "1", "1", "1"],
        "filebell.wait()": [sys.executable, "-c", f"import filebell as f; f.wait('{alone}')"],
    }
    others = {
        "wait by name, 100,000 other files": [FILEBELL, "wait", crowded / "ready.csv"],
        "wait by pattern, 100,000 other files": [FILEBELL, "wait", crowded / "read*.csv"],
        "find -name, 100,000 other files": ["find", crowded, "-name", "read*.csv"],
        PYTHON: [sys.executable, "-c", "import asyncio"],
    }
    figures = bench.medians(ours | others, measure)
    show("A wait for a file that is ready, from start to exit", figures, "ms", 1)
    for name in ours:
        ratio(figures, name, PYTHON, at_most=3)


def _milliseconds(argv):
    started = time.perf_counter()
    printed = subprocess.check_output(argv)
    taken = 1000 * (time.perf_counter() - started)
    if argv[1] == "wait":
        check_number(printed.count(b"ready.csv"), 1)
    return taken


def _waking(bench, title, folder):
    def once(argv):
        staging = bench.folder()
        write_all(staging, ["late.xml"])
        with running(argv, stdout=subprocess.PIPE) as process:
            _until_asleep(process.pid)
            started = time.perf_counter()
            os.rename(staging / "late.xml", folder / "late.xml")
            printed = process.stdout.readline()
            taken = 1000 * (time.perf_counter() - started)
        os.unlink(folder / "late.xml")
        check_number(printed.count(b"late.xml"), 1)
        return taken

    contenders = {"filebell wait": [FILEBELL, "wait", folder / "*.xml", "--interval", "1h"]}
    if installed("inotifywait"):
        contenders["inotifywait"] = ["inotifywait", "-q", "-e", "moved_to", folder]
    figures = bench.medians(
        contenders, lambda argv: statistics.median(once(argv) for _ in range(5))
    )
    show(f"From a rename into {title} to the printed path", figures, "ms")


def _until_asleep(pid):
    """Until it has a watch on the folder, and has stopped using the processor."""
    before = None
    while True:
        time.sleep(0.05)
        watching = "inotify wd" in subprocess.getoutput(f"cat /proc/{pid}/fdinfo/*")
        used = Path(f"/proc/{pid}/schedstat").read_text().split()[0]
        if watching and used == before:
            return
        before = used
