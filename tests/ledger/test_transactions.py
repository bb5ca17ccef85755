"""What both stores promise."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filebell.errors import TakenOver
from filebell.ledger import counters, files, logbook, outbox, tallies, watches
from filebell.ledger.logbook import LogLine
from filebell.ledger.store import Busy, Ledger
from filebell.model import Delivery, Entry, Origin
from filebell.text import to_name
from tests.support.site import tree


def entry(path):
    return Entry(path, 1, 1, 1, b"1")


def test_sqlite_syncs_each_commit(tmp_path):
    with Ledger(tmp_path / "home") as ledger:
        settings = ledger.read(
            lambda tx: [tx.execute(f"PRAGMA {name}") for name in ("journal_mode", "synchronous")]
        )
    assert settings == [[("wal",)], [(2,)]]


@pytest.mark.parametrize("others", [0, 1, 70], ids=["alone", "few", "many"])
def test_a_file_cannot_be_recorded_twice_and_a_failed_write_leaves_nothing(ledger, others):
    names = [*map(str, range(others)), "\udcff"]
    ledger.write(files.add, 1, [entry("\udcff")])
    with pytest.raises((sqlite3.IntegrityError, psycopg.IntegrityError)):
        ledger.write(files.add, 1, [*map(entry, names)])
    assert list(ledger.read(files.find, 1, names)) == ["\udcff"]


def test_an_error_in_the_work_undoes_it(ledger):
    def work(tx):
        counters.count(tx, "a")
        raise KeyError

    with pytest.raises(KeyError):
        ledger.write(work)
    assert ledger.read(counters.read) == {}


def test_paths_of_any_bytes_come_back_in_the_order_of_a_listing(ledger):
    roots = iter(range(1000))

    @settings(max_examples=30)
    @given(
        st.sets(st.binary(min_size=1, max_size=8) | st.sampled_from([b"\\N", b"\\.", b"a\tb\n"]))
    )
    def check(paths):
        root = next(roots)
        paths |= {b"%d" % number for number in range(20 * (root % 2))}
        ledger.write(files.add, root, [entry(to_name(path)) for path in paths])
        rows = ledger.read(files.between, root, b"", files.LAST_PATH)
        assert [row[0] for row in rows] == sorted(paths)

    check()


def test_a_path_too_long_for_an_index_is_reported_and_holds_up_no_other(ledger, sim, caplog):
    unpackable = "/".join(Random(part).randbytes(120).hex() for part in range(14))
    names = [unpackable[: files.LONGEST_SHARED_PATH], unpackable, "a"]
    for name in names:
        sim.write(name)
    sim.start(recursive=True, delete=True)
    sim.advance(15)
    assert set(tree(sim.inbox)) == ({unpackable} if ledger.is_shared else set())
    if ledger.is_shared:
        assert "longer than 2,600 bytes" in sim.explain(unpackable)
        assert "longer than 2,600 bytes" in sim.status().problems[0]
        assert caplog.text.count("longer than 2,600 bytes") == 1


@pytest.mark.parametrize("rows", [1, 3, 40])
def test_text_stays_text(ledger, rows):
    odd = "'); $1 %s \\N \t\r\n\\. \U0001f514"
    ledger.write(logbook.add, [LogLine(1.5, "info", odd, None, "nul\0")] * rows)
    stored = ledger.read(lambda tx: tx.execute("SELECT time, message, watch, actor FROM log_lines"))
    nul = "nul\ufffd" if ledger.is_shared else "nul\0"
    assert stored == [(1.5, odd, None, nul)] * rows


def test_sums_are_plain_numbers(ledger):
    for _ in range(2):
        ledger.write(tallies.add, 1, 7200, tallies.Tally(done=2))
    [(total,)] = ledger.read(lambda tx: tx.execute("SELECT sum(done) FROM tallies"))
    assert (total, type(total)) == (4, int)


def test_a_read_sees_one_moment(ledger):
    def look_twice(tx):
        before = counters.read(tx)
        with Ledger(ledger.home) as other:
            other.write(counters.count, "a")
        return before, counters.read(tx)

    assert ledger.read(look_twice) == ({}, {})


def test_the_clock_is_read_in_seconds(ledger):
    before = time.time()
    assert before - 30 < ledger.read(lambda tx: tx.now()) < time.time() + 30


def test_nodes_that_choose_the_same_ids_and_add_the_same_first_row_all_get_through(ledger):
    def record(tx, watch_id):
        first, origin = outbox.next_id(tx, wall=1), Origin(watch_id, 1, "w", "abcdef", "/")
        facts = origin, "a", "created", b"", b"", 0, 0, 0, 0.0, "due", "", 0
        outbox.add(tx, [Delivery(first + n, *facts) for n in range(watch_id * 8)], {})
        counters.count(tx, "recorded")

    def node(watch_id):
        with Ledger(ledger.home) as own:
            done = 0
            while done < 10:
                with suppress(Busy):
                    own.write(record, watch_id)
                    done += 1

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(node, range(1, 5)))
    counts = "SELECT watch_id, count(*) FROM events GROUP BY watch_id ORDER BY watch_id"
    assert ledger.read(lambda tx: tx.execute(counts)) == [(n, n * 80) for n in range(1, 5)]
    assert ledger.read(counters.read) == {"recorded": 40}


def test_a_watch_cannot_be_taken_over_while_its_owner_writes(ledger):
    watch_id = ledger.write(watches.add, "inbox", True)

    def owner(tx):
        watches.lease(tx, watch_id)
        with pytest.raises(Busy):
            other.write(watches.give, watch_id, "other")

    with Ledger(ledger.home, wait=0) as other:
        ledger.write(owner)
        assert other.write(watches.give, watch_id, "other") == 1


def test_an_owner_that_has_lost_its_lease_can_record_nothing(ledger, sim):
    sim.start()
    [stored] = ledger.read(watches.read_all)
    ledger.write(watches.give, stored.id, None)
    sim.drop("a.csv")
    with pytest.raises(TakenOver):
        sim.advance(5)
    assert sim.calls == []
    assert ledger.read(files.find, stored.roots[0].id, ["a.csv"]) == {}
