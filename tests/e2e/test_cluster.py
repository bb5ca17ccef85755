"""Real nodes, each with a state folder of its own, on one PostgreSQL."""

import signal
import time
from collections import Counter, defaultdict

import pytest

from filebell.engine import presence
from tests.support.servers.base import PASSWORD
from tests.support.servers.postgres import Postgres
from tests.support.servers.sftp import OpenSsh
from tests.support.site import lines, until

KEY = "a-key-that-all-of-the-nodes-share-0123456789"
WATCHES, FILES_A_WAVE = 6, 2500
RECORDER = b"""
import os

def note(event):
    with open(os.path.dirname(__file__) + "/handled", "a") as file:
        file.write(f"{event.name} {event.id} {event.attempt} {os.getpid()}\\n")
"""


class Cluster:
    def __init__(self, site, postgres, url):
        self.site, self.postgres, self.url, self.started = site, postgres, url, []

    def start(self, config, *arguments):
        home = self.site.root / f"home{len(self.started)}"
        environment = {"FILEBELL_HOME": str(home), "FILEBELL_KEY": KEY}
        self.started.append(self.site.serve(config, *arguments, env=environment))
        return self.started[-1]

    def sql(self, statement):
        return self.postgres.sql(statement, self.url)

    def shares(self):
        """How many watches each process has."""
        time.sleep(0.1)
        return dict(
            self.sql("SELECT pid, count(*) FROM watches JOIN nodes n ON n.id = node_id GROUP BY 1")
        )

    def shared_evenly_by(self, *nodes):
        until(lambda: self.shares() == {n.process.pid: WATCHES // len(nodes) for n in nodes})

    def states(self):
        return {status["name"]: status["state"] for status in self.site.json("status", "--json")}


@pytest.fixture
def cluster(site, monkeypatch):
    with Postgres() as postgres, postgres.database() as url:
        monkeypatch.setenv("FILEBELL_STORE", url)
        yield Cluster(site, postgres, url)


@pytest.mark.timeout(420)
def test_each_file_has_one_event_through_a_kill_a_freeze_and_a_restart_of_the_database(
    site, cluster
):
    with OpenSsh() as sftp:
        folders = [sftp.folder() for _ in range(WATCHES)]
        watches = {
            folder.name: {"connection": "partner", "paths": str(folder.path), "actions": ["note"]}
            | {"interval": "0.5s", "settle": 0}
            for folder in folders
        }
        for folder in folders[::2]:
            watches[folder.name]["after"] = {"move": str(folder.path / "done")}
        config = {
            "connections": {"partner": {"url": sftp.url(""), **sftp.settings()}},
            "actions": {"note": {"python": "recorder:note"}},
            "watches": watches | {"elsewhere": {"pool": "dmz", "paths": "inbox"}},
        }
        site.write("recorder.py", RECORDER, folder=site.root)
        sent = []

        def handled():
            time.sleep(0.1)
            return [line.split() for line in lines("handled")]

        def send_a_wave(then, busy):
            """`then` comes while the files arrive, and while the node `busy` is handling some."""
            before, pid = len(handled()), str(busy.process.pid)
            for number in range(FILES_A_WAVE):
                if number == FILES_A_WAVE // 2:
                    until(lambda: pid in (line[3] for line in handled()[before:]))
                    then()
                sent.append(f"{len(sent)}.csv")
                folders[number % WATCHES].put(sent[-1])

        def all_handled():
            until(lambda: {line[0] for line in handled()} == set(sent), 180)
            unfinished = "SELECT count(*) FROM events WHERE state <> 'done'"
            until(lambda: time.sleep(0.1) or cluster.sql(unfinished) == [(0,)], 180)

        killed, frozen, steady = (cluster.start(config) for _ in range(3))
        cluster.shared_evenly_by(killed, frozen, steady)

        send_a_wave(killed.kill, busy=killed)
        cluster.shared_evenly_by(frozen, steady)
        all_handled()

        send_a_wave(lambda: frozen.process.send_signal(signal.SIGSTOP), busy=frozen)
        cluster.shared_evenly_by(steady)
        send_a_wave(lambda: frozen.process.send_signal(signal.SIGCONT), busy=steady)
        cluster.shared_evenly_by(frozen, steady)
        all_handled()

        until(lambda: frozen.api.get(f"{frozen.url}/healthz").is_success)
        leases = cluster.sql("SELECT name, lease FROM watches ORDER BY name")
        send_a_wave(cluster.postgres.stop, busy=frozen)
        lease_ends = time.monotonic() + presence.LEASE
        for node in frozen, steady:
            node.says("nothing is lost")
            assert node.api.get(f"{node.url}/healthz").status_code == 503
        time.sleep(max(0, lease_ends - time.monotonic()))
        cluster.postgres.start()
        all_handled()
        assert cluster.sql("SELECT name, lease FROM watches ORDER BY name") == leases

        assert cluster.states() == dict.fromkeys(watches, "running") | {"elsewhere": "engine down"}
        assert [node.stop() for node in (frozen, steady)] == [0, 0]
        assert set(cluster.states().values()) == {"engine down"}
        places = [path for folder in folders for path in folder.tree()]

    ids, attempts = defaultdict(set), Counter()
    for name, event_id, attempt, _ in handled():
        ids[name].add(event_id)
        attempts[name, attempt] += 1
    assert len(sent) == 10_000
    assert ids == {event["name"]: {event["id"]} for event in site.json("log", "--json")}
    assert cluster.sql("SELECT count(*), count(DISTINCT path) FROM events") == [(10_000, 10_000)]
    assert set(attempts.values()) == {1}  # What is repeated has a higher attempt.
    moved = [f"done/{name}" if n % FILES_A_WAVE % 2 == 0 else name for n, name in enumerate(sent)]
    assert sorted(places) == sorted(moved)
    for node in cluster.started:
        assert "Traceback" not in node.stderr
        assert PASSWORD not in node.stderr


def test_a_run_that_was_copied_from_sqlite_goes_on(site, postgres, monkeypatch):
    tasks = {
        "first": {"shell": "echo first >> noted"},
        "hold": {"wait_event": "go", "needs": ["first"]},
        "queued": {"shell": "echo queued >> noted", "worker": "finance"},
        "last": {"shell": "echo last >> noted", "needs": ["hold", "queued"]},
    }
    config = {"workflows": {"nightly": {"events": ["go"], "tasks": tasks}}}
    alone = site.serve(config)
    run = site.run("start", "nightly").stdout.strip()
    until(lambda: lines("noted"))
    assert alone.stop() == 0
    with postgres.database() as url:
        assert "1 run" in site.run("copy-ledger", url).stderr
        monkeypatch.setenv("FILEBELL_STORE", url)
        shared = site.serve(config, "--worker", "finance")
        site.run("raise", "go", "--run", run)
        until(lambda: len(lines("noted")) == 3)
        assert shared.stop() == 0
    assert lines("noted") == ["first", "queued", "last"]
