"""A backlog of files, each announced in a message that the broker has acknowledged."""

import os
import time
from contextlib import nullcontext

from bench import camel, rates
from tests.support.servers.kafka import Broker


class Topic:
    def __init__(self, broker):
        self._broker, self.address, self.name = broker, broker.address, broker.new_name()
        broker.create(self.name)

    def count(self):
        time.sleep(0.03)  # Asking costs the broker time.
        return self._broker.count(self.name)

    def names(self):
        return [message.key.rpartition("/")[2] for message in self._broker.read(self.name)]


def _filebell(form):
    def start(bench, inbox, topic):
        action = {"kafka": {"brokers": topic.address, "format": form}}
        return rates.serving(bench, inbox, topic.name, action)

    return start


def _camel(settings):
    def start(bench, inbox, topic):
        where = {"source": f"file:{inbox}?", "topic": topic.name, "brokers": topic.address}
        return camel.routing(bench, settings, "kafka", os.devnull, **where)

    return start


def kafka(bench):
    # Each sends one message a file, with the file's name or path as its key and JSON as its body.
    ours = {
        rates.SERVE: _filebell("event"),  # Like Camel's message.
        f"{rates.SERVE}, signed links": _filebell("import-file"),
    }
    contenders = ours | camel.both(_camel)
    with Broker(jvm=("-Xmx1g",)) as broker:
        names, topic = bench.names(100_000), lambda: nullcontext(Topic(broker))
        rates.backlog(bench, "files to Kafka", names, contenders, topic, at_least=2)
