import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import URL

from filebell.errors import FilebellError
from filebell.ledger import files, schema, watches
from filebell.ledger.store import Ledger
from filebell.model import Entry


def definitions(path):
    with closing(sqlite3.connect(path)) as connection:
        found = connection.execute("SELECT name, sql FROM sqlite_master").fetchall()
        # An added column is spaced differently.
        found = [(name, "".join((sql or "").split())) for name, sql in found]
        return sorted(found), connection.execute("SELECT * FROM alembic_version").fetchall()


def test_the_migrations_give_the_same_ledger_as_a_fresh_start(tmp_path):
    schema.upgrade(URL.create("sqlite", database=str(tmp_path / "migrated.db")), "BEGIN")
    Ledger(tmp_path / "home").close()
    assert definitions(tmp_path / "migrated.db") == definitions(tmp_path / "home/ledger.db")


def test_commits_are_durable(tmp_path):
    with Ledger(tmp_path / "home") as ledger:
        settings = [
            ledger._store._connection.execute(f"PRAGMA {name}").fetchone()
            for name in ("journal_mode", "synchronous")
        ]
    assert settings == [("wal",), (2,)]


def test_a_file_cannot_be_recorded_twice_and_a_failed_transaction_leaves_nothing(tmp_path):
    first, second = Entry("a", 1, 1, 1, b"1"), Entry("\udcff", 1, 1, 1, b"1")
    with Ledger(tmp_path / "home") as ledger:
        ledger.write(files.add, 1, [second])
        with pytest.raises(sqlite3.IntegrityError):
            ledger.write(files.add, 1, [first, second])
        assert list(ledger.read(files.find, 1, ["a", "\udcff", *map(str, range(70))])) == ["\udcff"]


def test_an_owner_that_has_lost_its_lease_can_record_nothing(sim):
    sim.start()
    with Ledger(sim.home) as ledger:
        [stored] = ledger.read(watches.read_all)
        ledger.write(watches.give, stored.id, None)
    sim.drop("a.csv")
    with pytest.raises(FilebellError, match="taken over"):
        sim.advance(5)
    assert sim.calls == []
