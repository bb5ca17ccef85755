"""`filebell serve` with a thousand watches and nothing to do."""

import json
import threading
import time

from bench.harness import (
    FILEBELL,
    check_names,
    compare,
    cpu_seconds,
    megabytes,
    running,
    show,
    wait_for_words,
)


def idle_watches(bench):
    site = bench.folder()
    names = [name.removesuffix(".csv") for name in bench.names(1000, numbered=True)]
    for name in names:
        (site / name).mkdir()
    watch = {"match": "*.csv", "actions": ["load"], "after": {"move": "done"}}
    config = {
        "actions": {"load": {"command": ["echo", "{path}"]}},
        "watches": {name: {"paths": name, **watch} for name in names},
    }
    (site / "filebell.yaml").write_text(json.dumps(config))
    argv = [FILEBELL, "serve", "-c", site / "filebell.yaml", "--listen", "127.0.0.1:0"]
    started = time.perf_counter()
    with (
        open(site / "out", "wb") as output,
        running(argv, "listening", env=bench.environment(), stdout=output) as process,
    ):
        up = time.perf_counter() - started
        threading.Thread(target=process.stderr.read, daemon=True).start()
        time.sleep(10)
        before = cpu_seconds(process.pid)
        time.sleep(bench.idle_seconds)
        share = (cpu_seconds(process.pid) - before) / bench.idle_seconds
        memory = megabytes(process.pid)
        for name in names:
            (site / "new").touch()
            (site / "new").rename(site / name / "a.csv")
        wait_for_words(site / "out", b"a.csv", len(names))
    check_names((path.split("/")[-2] for path in (site / "out").read_text().split()), names)
    show(f"{len(names):,} watches, idle for {bench.idle_seconds:g} s", {"up in": up}, "s", 1)
    compare("% of a core", 100 * share, at_most=1)
    compare("MB", memory, at_most=150)
