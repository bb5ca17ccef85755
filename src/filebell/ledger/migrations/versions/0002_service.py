"""What the service needs: definitions, nodes, the central log, tallies and deadlines."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _required(kind: Any, *names: str, key: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False, primary_key=key) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def upgrade() -> None:
    op.add_column("watches", sa.Column("node_id", sa.Text))
    op.add_column("watches", sa.Column("scans", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("watches", sa.Column("problem", sa.Text))
    for table, flag in ("watches", "served"), ("roots", "blind"):
        op.add_column(table, sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("events", sa.Column("rounds", sa.Integer, nullable=False, server_default="0"))
    op.create_index("events_by_watch", "events", ["watch_id", "id"])
    op.create_table(
        "counters", *_required(sa.Text, "name", key=True), *_required(sa.BigInteger, "value")
    )
    op.create_table(
        "definitions",
        *_required(sa.Text, "section", "name", key=True),
        *_required(sa.Text, "body", "folder"),
        sa.Column("file", sa.Text),
        sa.Column("switch", sa.Boolean),
        *_required(sa.BigInteger, "version"),
    )
    op.create_table(
        "nodes",
        *_required(sa.Text, "id", key=True),
        *_required(sa.Text, "host"),
        *_required(sa.Integer, "pid"),
        sa.Column("pool", sa.Text),
        *_required(sa.Text, "workers"),
        *_optional(sa.Text, "url", "key"),
        *_required(sa.Double, "started", "seen"),
    )
    op.create_table(
        "log_lines",
        *_required(_KEY, "id", key=True),
        *_required(sa.Double, "time"),
        *_required(sa.Text, "level", "message"),
        *_optional(sa.Text, "watch", "actor", "node"),
    )
    op.create_index("log_by_watch", "log_lines", ["watch", "id"])
    op.create_index("log_by_level", "log_lines", ["level", "id"])
    op.create_table(
        "tallies",
        *_required(sa.BigInteger, "hour", "watch_id", key=True),
        *_required(sa.BigInteger, "arrived", "done", "failed"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "deadlines",
        *_required(sa.BigInteger, "watch_id", key=True),
        *_required(sa.Text, "key", key=True),
        *_required(sa.Double, "judged_until"),
        sa.Column("missed", sa.Text),
    )
