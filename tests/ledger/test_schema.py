import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import import_module
from pkgutil import iter_modules

import pytest
from sqlalchemy import URL, make_url

import filebell.ledger
from filebell.errors import UsageError
from filebell.ledger import files, history, schema, watches
from filebell.ledger.postgres.database import ONE_CHANGE_OF_SCHEMA
from filebell.ledger.query import Query
from filebell.ledger.store import FILE_NAME, Ledger

CATALOGUE = """
SELECT table_name || ' ' || ordinal_position, concat_ws(' ', column_name, data_type, is_nullable, column_default)
FROM information_schema.columns WHERE table_schema = 'filebell'
UNION SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = 'filebell'
"""
FIRST_FORMAT = [
    "INSERT INTO watches (name, named, tag) VALUES ('inbox', true, 'abcdef')",
    "INSERT INTO roots (watch_id, key, prefix, active, first_seen) VALUES (1, {b}, {b}, true, 1)",
    "INSERT INTO files (root_id, path, version, fingerprint, size, modified, event_id)"
    " VALUES (1, {b}, {b}, {b}, 4, 5, 7)",
    "INSERT INTO events (id, watch_id, root_id, path, kind, version, fingerprint, size, modified,"
    " detected, stays_until, state, action, attempt)"
    " VALUES (7, 1, 1, {b}, 'created', {b}, {b}, 4, 5, 6, 0, 'failed', 'main', 1)",
    "INSERT INTO attempts VALUES (7, 'main', 1, 8, 'exit 1', 'no good')",
]


@pytest.fixture
def migrate(any_store, request, tmp_path):
    """Builds the ledger by migrations alone, up to a revision, and then runs some SQL in it."""

    def in_sqlite(revision, *statements):
        (path := tmp_path / "home" / FILE_NAME).parent.mkdir()
        schema.upgrade(URL.create("sqlite", database=str(path)), "BEGIN", revision)
        with closing(sqlite3.connect(path)) as connection, connection:
            for statement in statements:
                connection.execute(statement.format(b="x'61'"))

    def in_postgres(revision, *statements):
        url = request.getfixturevalue("shared_store")
        engine_url = make_url(url).set(drivername="postgresql+psycopg")
        schema.upgrade(engine_url, f"CREATE SCHEMA filebell; {ONE_CHANGE_OF_SCHEMA}", revision)
        for statement in statements:
            request.getfixturevalue("postgres").sql(statement.format(b="'a'"), url)

    return in_sqlite if any_store == "sqlite" else in_postgres


def layout(home):
    with Ledger(home) as ledger:
        sql = CATALOGUE if ledger.is_shared else "SELECT name, sql FROM sqlite_master"
        found = ledger.read(lambda tx: tx.execute(sql))
    # An added column is spaced differently.
    return sorted(f"{name}: {''.join((words or '').split())}" for name, words in found)


@pytest.mark.parametrize("revision", ["0001", "head"])
def test_an_upgraded_ledger_equals_a_fresh_one(any_store, migrate, revision, tmp_path, request):
    migrate(revision)
    upgraded = layout(tmp_path / "home")
    if any_store == "postgresql":
        url = request.getfixturevalue("shared_store")
        request.getfixturevalue("postgres").sql("DROP SCHEMA filebell CASCADE", url)
    assert upgraded == layout(tmp_path / "fresh")
    assert any("events_open" in line and "WHERE" in line for line in upgraded)


def open_at_once(home):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: Ledger(home).close(), range(4)))


def test_a_ledger_of_the_first_format_opens_whole(migrate, tmp_path):
    migrate("0001", *FIRST_FORMAT)
    with Ledger(tmp_path / "home") as ledger:
        [event] = ledger.read(history.latest, history.Filter())
        assert (event.origin.watch, event.relpath, event.state) == ("inbox", "a", "failed")
        assert [attempt.output for attempt in event.attempts] == ["no good"]
        assert ledger.read(files.find, 1, ["a"])["a"].event_id == 7
        assert ledger.write(watches.add, "next", True) == 2


def test_nodes_that_start_at_once_create_one_ledger(any_store, tmp_path):
    open_at_once(tmp_path / "home")
    with Ledger(tmp_path / "home") as ledger:
        assert len(ledger.read(lambda tx: tx.execute("SELECT * FROM alembic_version"))) == 1


def test_threads_that_open_an_old_ledger_at_once_upgrade_it_once(migrate, tmp_path):
    migrate("0001", *FIRST_FORMAT)
    open_at_once(tmp_path / "home")
    with Ledger(tmp_path / "home") as ledger:
        assert ledger.read(watches.names) == ["inbox"]


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ("UPDATE alembic_version SET version_num = '9999'", r"newer version .*format 9999"),
        ("DROP TABLE alembic_version", "is not a filebell ledger"),
    ],
)
def test_what_it_cannot_read_is_refused(migrate, tmp_path, change, refusal):
    migrate("0001", change)
    with pytest.raises(UsageError, match=refusal):
        Ledger(tmp_path / "home")


def test_postgresql_accepts_every_query(shared_store, tmp_path):
    modules = iter_modules(filebell.ledger.__path__, "filebell.ledger.")
    found = [value for module in modules for value in vars(import_module(module.name)).values()]
    queries = [value for value in found if isinstance(value, Query)]
    assert len(queries) > 100

    def prepare(tx):
        for number, query in enumerate(queries):
            tx.execute(f"PREPARE query{number} AS {query.compile(tx.dialect)[0]}")

    with Ledger(tmp_path / "home") as ledger:
        ledger.write(prepare)
