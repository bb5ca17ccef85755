"""A real PostgreSQL, and what can come between it and a node."""

import asyncio
import logging
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

import pytest
from sqlalchemy import NullPool, create_engine

from filebell.engine.books import Books
from filebell.errors import TakenOver, UsageError
from filebell.ledger import counters, files, watches
from filebell.ledger.postgres import server
from filebell.ledger.setbacks import Busy, InDoubt, Unwritable
from filebell.ledger.store import Ledger
from filebell.model import Entry
from tests.support.proxy import Proxy
from tests.support.servers.base import PASSWORD, free_port
from tests.support.site import until


@pytest.fixture
def proxy(shared_store, postgres, monkeypatch):
    with Proxy(postgres.port) as proxy:
        monkeypatch.setenv("FILEBELL_STORE", postgres.url(shared_store, proxy.port))
        yield proxy


@pytest.fixture
def ledger(proxy, tmp_path):
    with Ledger(tmp_path / "home", wait=0) as ledger:
        yield ledger


def lose(proxy, what, then=lambda: None):
    """Cuts the connection at the next commit: before the server has it, or before its answer."""
    is_sent = []

    def cut(data, upstream):
        if upstream and b"COMMIT\0" in data:
            is_sent.append(True)
        if is_sent and upstream == (what == "commit"):
            proxy.filter = lambda data, upstream: data
            then()
            return None
        return data

    proxy.filter = cut


def add_one(tx):
    counters.count(tx, "made")
    return counters.read(tx)["made"]


@pytest.mark.parametrize("what", ["commit", "answer"])
def test_a_commit_that_is_cut_off_is_made_once(ledger, proxy, what):
    lose(proxy, what)
    assert ledger.write(add_one) == 1
    assert (ledger.read(counters.read), proxy.accepted > 1) == ({"made": 1}, True)


@pytest.mark.parametrize("what", ["commit", "answer"])
def test_a_commit_that_is_cut_off_by_a_crash_is_settled_afterwards(
    ledger, proxy, postgres, shared_store, what
):
    lose(proxy, what, then=postgres.stop)
    try:
        with pytest.raises(InDoubt) as doubt:
            ledger.write(add_one)
        with pytest.raises(InDoubt):
            doubt.value.settle()
    finally:
        postgres.start()
    # These take the ids of the transactions that never reached the log.
    for _ in range(3):
        postgres.sql("UPDATE counters SET value = value; SELECT pg_current_xact_id()", shared_store)

    def settled():
        with suppress(InDoubt):
            return doubt.value.settle()

    assert (until(settled), ledger.read(counters.read)) == (1, {"made": 1})


def test_a_running_watch_waits_out_a_commit_in_doubt(ledger, proxy, postgres, caplog):
    books, problems = [Books(ledger) for _ in range(20)], []

    async def main():
        for each in books:
            each.patient, each.on_problem = True, problems.append
        lose(proxy, "answer", then=lambda: setattr(proxy, "target_port", free_port()))
        writes = [asyncio.create_task(books[0].write(add_one))]
        while not books[0].problem:
            await asyncio.sleep(0.01)
        writes += [asyncio.create_task(each.write(add_one)) for each in books[1:]]
        while not all(each.problem for each in books):
            await asyncio.sleep(0.01)
        proxy.target_port = postgres.port
        return await asyncio.gather(*writes)

    with caplog.at_level(logging.WARNING, "filebell"):
        assert sorted(asyncio.run(main())) == list(range(1, 21))
    assert "cannot tell whether" in problems[0]
    assert (problems[-1], caplog.text.count("can be written again")) == ("", 1)
    assert caplog.text.count("nothing is lost") < 6
    assert PASSWORD not in caplog.text


def test_a_connection_that_was_closed_while_idle_costs_no_error(ledger, proxy):
    ledger.write(add_one)
    proxy.cut()
    assert ledger.write(add_one) == 2


def test_every_call_ends_when_the_server_is_frozen(proxy, monkeypatch, tmp_path):
    monkeypatch.setenv("FILEBELL_STORE", os.environ["FILEBELL_STORE"] + "?connect_timeout=2")

    async def many(ledger):
        reads = [Books(ledger).read(counters.read) for _ in range(200)]
        return await asyncio.gather(*reads, return_exceptions=True)

    with Ledger(tmp_path / "home") as ledger:
        ledger.write(add_one)
        with monkeypatch.context() as patch:
            patch.setattr(server, "DEADLINE", 1.1)
            proxy.freeze()
            with pytest.raises(Unwritable, match=r"no answer in 1\.1 s"):
                ledger.write(add_one)
        assert {type(error) for error in asyncio.run(many(ledger))} == {Unwritable}
        assert proxy.accepted < 50  # One failure to connect answers for those queued behind it.
        proxy.thaw()
        books = Books(ledger)
        books.patient = True
        assert asyncio.run(books.write(add_one)) == 2


def test_a_node_that_freezes_holds_no_lock_for_long(ledger, postgres, shared_store, monkeypatch):
    """The server ends the idle one by itself. It takes the one inside a batch for busy."""
    ids = [ledger.write(watches.add, name, True) for name in ("idle", "in a batch")]
    frozen, woken = threading.Barrier(3), threading.Event()

    def freeze(tx, watch_id):
        if woken.is_set():
            raise TakenOver("its next try finds that")
        watches.lease(tx, watch_id)
        with ExitStack() as batch:
            if watch_id == ids[1]:
                batch.enter_context(tx._cursor.copy("COPY counters FROM STDIN"))
            frozen.wait()
            woken.wait()
        counters.count(tx, "by the frozen")

    def take(watch_id):
        with suppress(Busy):
            return other.write(watches.give, watch_id, "other")

    monkeypatch.setattr(server, "DEADLINE", 600)
    monkeypatch.setenv("FILEBELL_STORE", shared_store)
    with Ledger(ledger.home, 0) as sleeper, Ledger(ledger.home, 0) as other, ThreadPoolExecutor() as threads:  # fmt: skip
        writes = [threads.submit(sleeper.write, freeze, watch_id) for watch_id in ids]
        frozen.wait()
        try:
            open_ones = "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'"
            until(lambda: time.sleep(0.2) or postgres.sql(open_ones) == [(0,)])
            assert [until(partial(take, watch_id)) for watch_id in ids] == [1, 1]
        finally:
            woken.set()
        assert {type(write.exception()) for write in writes} == {TakenOver}
    assert ledger.read(counters.read) == {}


def test_a_deadlock_is_tried_again(ledger):
    for name in "ab":
        ledger.write(counters.count, name)
    both, tries = threading.Barrier(2), []

    def cross(tx, first, second):
        tries.append(first)
        counters.count(tx, first)
        if tries.count(first) == 1:
            both.wait()
        counters.count(tx, second)

    with Ledger(ledger.home) as patient, ThreadPoolExecutor() as threads:
        list(threads.map(partial(patient.write, cross), "ab", "ba"))
    assert (ledger.read(counters.read), len(tries) > 2) == ({"a": 3, "b": 3}, True)


def test_a_cancelled_write_has_ended_or_never_begins(ledger):
    begun, go_on = threading.Semaphore(0), threading.Event()

    def slow(tx, name):
        begun.release()
        go_on.wait()
        counters.count(tx, name)

    async def main():
        writes = [asyncio.create_task(Books(ledger).write(slow, name)) for name in "abcdef"]
        for _ in range(4):
            await asyncio.to_thread(begun.acquire)
        for _ in range(2):
            for write in writes:
                write.cancel()
            await asyncio.wait(writes[4:])
        waiting = [not write.done() for write in writes]
        go_on.set()
        await asyncio.wait(writes)
        assert waiting == [True] * 4 + [False] * 2
        assert all(write.cancelled() for write in writes)
        return ledger.read(counters.read)

    assert asyncio.run(main()) == dict.fromkeys("abcd", 1)
    ledger.threads.shutdown()
    assert len(ledger.read(counters.read)) == 4


@pytest.mark.parametrize(("default", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_commits_are_durable_whatever_the_default(postgres, shared_store, tmp_path, default, used):
    postgres.sql(
        f"ALTER DATABASE {shared_store.rpartition('/')[2]} SET synchronous_commit = {default}"
    )
    with Ledger(tmp_path / "home") as ledger:
        assert ledger.write(lambda tx: tx.execute("SHOW synchronous_commit")) == [(used,)]


def test_a_batch_takes_few_round_trips(ledger, proxy):
    answers = []
    proxy.filter = lambda data, upstream: answers.append(data.count(b"Z\0\0\0\5")) or data
    entries = [Entry(str(number), 1, 1, 1, b"1") for number in range(4000)]
    ledger.write(files.add, 1, entries)
    ledger.write(files.amend, 1, entries)
    assert len(ledger.read(files.find, 1, [entry.path for entry in entries])) == 4000
    ledger.write(lambda tx: [files.forget_if_at(tx, 1, entry.path, 1) for entry in entries[:500]])
    assert sum(answers) < 25


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://bell:{password}@127.0.0.1:{closed},127.0.0.1:{port}/{name}",
        " Postgres:///{name}?host=127.0.0.1&port={port}&user=bell&password={password}\r\n",
        "postgresql+psycopg://bell:{password}@127.0.0.1:{port}",
    ],
)
def test_each_form_of_url_also_serves_sqlalchemy(
    postgres, module_database, monkeypatch, tmp_path, url
):
    place = {"port": postgres.port, "name": module_database.rpartition("/")[2]}
    monkeypatch.setenv("PGDATABASE", place["name"])
    monkeypatch.setenv("FILEBELL_STORE", url.format(password=PASSWORD, closed=free_port(), **place))
    with Ledger(tmp_path / "home") as ledger:
        assert (ledger.url.database, PASSWORD in ledger.name) == (place["name"], False)
    with create_engine(ledger.url, poolclass=NullPool).connect() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM filebell.events").scalar() == 0


def test_a_database_may_hold_other_things(postgres, shared_store, tmp_path):
    postgres.sql("CREATE TABLE public.events (id int)", shared_store)
    with Ledger(tmp_path / "home") as ledger:
        assert ledger.write(add_one) == 1


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgresql://bell:{password}x@{server}/{name}", "password authentication failed.*pgpass"),
        ("postgresql://bell@{server}/{name}?password={password}x", "password authentication"),
        ("postgresql://bell@{server}/{name}", "no password supplied"),
        ("postgresql://bell:{password}@{server}/missing", "does not exist. Create it"),
        ("postgresql://bell:{password}@{server}/postgres", "permission denied.*owner"),
        ("postgresql://bell:{password}@{server}/{name}?sslmode=sure", "invalid sslmode"),
        ("postgresql://bell:{password}@{server}/{name}?colour=red", "cannot be read"),
        ("postgresql://bell:{password}%zz@{server}/{name}", "cannot be read"),
        ("postgresql://bell:a@{password}@{server}/{name}", "%40"),
        ("postgresql://bell:a/{password}@{server}/{name}", "%2F"),
        ("mysql://bell:{password}@{server}/{name}", "URL of a PostgreSQL"),
        ("password={password}", "URL of a PostgreSQL"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(
    postgres, module_database, monkeypatch, tmp_path, url, words
):
    place = {"server": f"127.0.0.1:{postgres.port}", "name": module_database.rpartition("/")[2]}
    monkeypatch.setenv("FILEBELL_STORE", url.format(password=PASSWORD, **place))
    with pytest.raises(UsageError, match=words) as refusal:
        Ledger(tmp_path / "home")
    assert PASSWORD not in str(refusal.value)


@pytest.fixture(scope="module")
def module_database(postgres):
    with postgres.database() as url:
        yield url


def test_a_database_that_cannot_hold_every_name_is_refused(postgres, monkeypatch, tmp_path):
    with postgres.database("ENCODING LATIN1 TEMPLATE template0") as url:
        monkeypatch.setenv("FILEBELL_STORE", url)
        with pytest.raises(UsageError, match="holds its text as LATIN1"):
            Ledger(tmp_path / "home")


def test_a_watch_that_is_lost_during_an_outage_leaves_no_problem_behind(ledger, proxy, postgres):
    books, problems = Books(ledger), []
    books.own(ledger.write(watches.add, "inbox", True), lease=-1)

    def note(problem):
        problems.append(problem)
        proxy.target_port = postgres.port

    books.patient, books.on_problem, proxy.target_port = True, note, free_port()
    proxy.cut()
    with pytest.raises(TakenOver):
        asyncio.run(books.write(add_one))
    assert [bool(problem) for problem in problems] == [True, False]
