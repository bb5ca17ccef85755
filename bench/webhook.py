"""A backlog of files, each posted to a receiver on this machine."""

import os
import sys
from contextlib import contextmanager
from functools import partial

from bench import camel, rates
from bench.harness import PROGRAMS, running


@contextmanager
def _receiver(bench):
    """The body of each request becomes a line."""
    output = bench.folder() / "out"
    with running([sys.executable, PROGRAMS / "receiver.py", output]) as process:
        url = process.stderr.readline().decode().strip()
        with rates.lines_in(output, url) as lines:
            yield lines


def _filebell(bench, inbox, receiver):
    action = {"http": receiver.address, "secret": "whsec_c2lnbmVkIGxpa2UgYW55IG90aGVy"}
    return rates.serving(bench, inbox, "bench", action)


def _camel(settings):
    def start(bench, inbox, receiver):
        where = {"source": f"file:{inbox}?", "url": receiver.address}
        return camel.routing(bench, settings, "webhook", os.devnull, **where)

    return start


def webhook(bench):
    # Each posts, for every file, a JSON object with its "name".
    contenders = {rates.SERVE: _filebell} | camel.both(_camel)
    names, receiver = bench.names(20_000), partial(_receiver, bench)
    rates.backlog(bench, "files to a webhook", names, contenders, receiver, at_least=2)
