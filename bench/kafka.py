"""A backlog of files, each announced in a message that the broker has acknowledged."""

import json
import time
from collections import Counter
from statistics import median

from bench.harness import FILEBELL, Lossy, cpu_seconds, running, show
from tests.support.servers.kafka import Broker

_PATIENCE = 60


def _filebell(bench, folder, brokers, topic):
    config = bench.folder() / "filebell.yaml"
    watch = {"paths": str(folder), "settle": 0, "actions": ["publish"]}
    actions = {"publish": {"kafka": {"brokers": brokers}}}
    config.write_text(json.dumps({"actions": actions, "watches": {topic: watch}}))
    argv = [FILEBELL, "serve", "-c", config, "--listen", "127.0.0.1:0"]
    return argv, bench.environment()


# Each gives the arguments and the environment of a process that sends one message a file,
# with the file's name as its key and JSON as its body.
CONTENDERS = {"filebell serve": _filebell}


def _wait_for_messages(broker, topic, number):
    seen, grown = 0, time.perf_counter()
    while seen < number and time.perf_counter() - grown < _PATIENCE:
        time.sleep(0.02)
        if (count := broker.count(topic)) > seen:
            seen, grown = count, time.perf_counter()


def kafka(bench):
    names = bench.names(100_000)
    folder, spent = bench.filled(names), {}

    def measure(contender):
        broker.create(topic := broker.new_name())
        argv, environment = contender(bench, folder, broker.address, topic)
        started = time.perf_counter()
        with running(argv, env=environment) as process:
            _wait_for_messages(broker, topic, len(names))
            seconds = time.perf_counter() - started
            spent.setdefault(contender, []).append(cpu_seconds(process.pid))
        found = Counter(message.key for message in broker.read(topic))
        if found != Counter(names):
            lost = len(set(names) - set(found))
            raise Lossy(f"lost {lost} and repeated {found.total() - len(found)} of {len(names)}")
        return len(names) / seconds

    with Broker(jvm=("-Xmx1g",)) as broker:
        rates = bench.medians(CONTENDERS, measure)
    show(f"{len(names):,} files to Kafka, from start to the last message", rates, "files/s", 0)
    cpu = {name: median(spent[CONTENDERS[name]]) for name in rates}
    show("The sender's CPU time", cpu, "s")
