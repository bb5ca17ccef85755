"""A backlog of files, each posted to a receiver on this machine."""

import json
import sys
import time
from contextlib import contextmanager

from bench.harness import (
    FILEBELL,
    PROGRAMS,
    check_each_once,
    running,
    show,
    wait_for_words,
)


@contextmanager
def receiver(output):
    """Gives a URL. The body of each request becomes a line of `output`."""
    output.touch()
    with running([sys.executable, PROGRAMS / "receiver.py", output]) as process:
        yield process.stderr.readline().decode().strip()


def _filebell(**effort):
    def start(bench, folder, url):
        config = bench.folder() / "filebell.yaml"
        actions = {
            "notify": {"http": url, "secret": "whsec_c2lnbmVkIGxpa2UgYW55IG90aGVy", **effort}
        }
        watches = {"bench": {"paths": str(folder), "settle": 0, "actions": "notify"}}
        config.write_text(json.dumps({"actions": actions, "watches": watches}))
        argv = [FILEBELL, "serve", "-c", config, "--listen", "127.0.0.1:0"]
        return running(argv, env=bench.environment())

    return start


# Each posts, for every file, its path or a JSON object with its "name".
CONTENDERS = {"filebell serve": _filebell(), "filebell serve, jobs: 1": _filebell(jobs=1)}


def webhook(bench):
    names = bench.names(20_000)
    folder = bench.filled(names)

    def measure(start):
        output = bench.folder() / "out"
        with receiver(output) as url, start(bench, folder, url):
            # From the first request, so that no contender's start-up counts.
            wait_for_words(output, b"/order-", 1, patience=60)
            started = time.perf_counter()
            wait_for_words(output, b"/order-", len(names))
            seconds = time.perf_counter() - started
        check_each_once(output, names)
        return len(names) / seconds

    figures = bench.medians(CONTENDERS, measure)
    show(f"Backlog of {len(names):,} files to a webhook", figures, "files/s", digits=0)
