"""Creates a new ledger, upgrades an older one, and refuses a newer one."""

from collections.abc import Collection
from pathlib import Path

from sqlalchemy import URL, NullPool, create_engine, insert, select
from sqlalchemy.schema import CreateIndex, CreateTable

from filebell.errors import UsageError
from filebell.ledger import account_tables, run_tables, site_tables  # noqa: F401
from filebell.ledger.query import Query, Transaction
from filebell.ledger.tables import REVISION, metadata, revisions

MIGRATIONS = Path(__file__).with_name("migrations")
TABLES = metadata.tables.values()  # Whole, now that every module of tables has been imported.


def is_behind(tx: Transaction, tables: Collection[str], name: str) -> bool:
    """`tables` are those that the store has."""
    revision = revisions.name in tables and tx.value(Query(select(revisions)))
    elsewhere = "choose another database" if tx.is_shared else "set FILEBELL_HOME to another folder"
    if not revision:
        hint = f"{elsewhere[0].upper()}{elsewhere[1:]}."
        raise UsageError(f"{name} is not a filebell ledger", hint)
    if revision == REVISION:
        return False
    if revision not in {script.name.partition("_")[0] for script in MIGRATIONS.glob("*/*.py")}:
        raise UsageError(
            f"the ledger {name} is from a newer version of filebell (format {revision})",
            f"Upgrade filebell, or {elsewhere}.",
        )
    return True


def create(tx: Transaction) -> None:
    """Gives the same result as every migration in turn, without the time to import Alembic."""
    for table in TABLES:
        tx.execute(str(CreateTable(table).compile(dialect=tx.dialect)))
        for index in table.indexes:
            if tx.is_shared:  # Naming this dialect imports it, which SQLite's users need not pay.
                index.dialect_options["postgresql"]["where"] = index.dialect_options["sqlite"][
                    "where"
                ]
            tx.execute(str(CreateIndex(index).compile(dialect=tx.dialect)))
    tx.run(Query(insert(revisions).values(version_num=REVISION)))


def upgrade(url: URL, opening: str, revision: str = "head") -> None:
    """All in one transaction. `opening` is SQL that holds back any other upgrade until it ends."""
    from alembic import command
    from alembic.config import Config

    with create_engine(url, poolclass=NullPool).begin() as connection:
        connection.exec_driver_sql(opening)
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, revision)
