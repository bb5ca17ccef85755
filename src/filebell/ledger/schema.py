"""Creates a new ledger, upgrades an older one, and refuses a newer one."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Dialect, create_engine, insert
from sqlalchemy.schema import CreateIndex, CreateTable

from filebell.errors import UsageError
from filebell.ledger import account_tables, run_tables, site_tables  # noqa: F401  # They add to the metadata.
from filebell.ledger.query import Query, Transaction
from filebell.ledger.tables import REVISION, metadata, revisions

MIGRATIONS = Path(__file__).with_name("migrations")


def bring_up_to_date(connection: sqlite3.Connection, dialect: Dialect, path: Path) -> None:
    tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    if not tables:
        _create(connection, dialect)
        return
    found = []
    if revisions.name in tables:
        found = connection.execute(f"SELECT version_num FROM {revisions.name}").fetchall()
    if not found:
        raise UsageError(f"{path} is not a filebell ledger", "Set FILEBELL_HOME to another folder.")
    [(revision,), *_] = found
    if revision == REVISION:
        return
    if revision not in {script.name.partition("_")[0] for script in MIGRATIONS.glob("*/*.py")}:
        raise UsageError(
            f"the ledger {path} is from a newer version of filebell (format {revision})",
            "Upgrade filebell, or set FILEBELL_HOME to another folder.",
        )
    upgrade(path)


def _create(connection: sqlite3.Connection, dialect: Dialect) -> None:
    """Gives the same result as every migration in turn, without the time to import Alembic."""
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("BEGIN IMMEDIATE")
    for table in metadata.tables.values():
        connection.execute(str(CreateTable(table).compile(dialect=dialect)))
        for index in table.indexes:
            connection.execute(str(CreateIndex(index).compile(dialect=dialect)))
    Transaction(connection, dialect).run(Query(insert(revisions).values(version_num=REVISION)))
    connection.execute("COMMIT")


def upgrade(path: Path) -> None:
    from alembic import command
    from alembic.config import Config

    engine = create_engine(URL.create("sqlite", database=str(path)))
    try:
        with engine.begin() as connection:
            # Python's driver would commit each change of schema on its own.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")
    finally:
        engine.dispose()
