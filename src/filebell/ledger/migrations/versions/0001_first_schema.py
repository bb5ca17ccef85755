"""Watches, their roots, the files recorded in them, events, and attempts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _required(name: str, kind: Any, default: Any = None) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default)


def _file_version() -> list[sa.Column[Any]]:
    return [
        _required("version", sa.LargeBinary),
        _required("fingerprint", sa.LargeBinary),
        _required("size", sa.BigInteger),
        _required("modified", sa.BigInteger),
    ]


def upgrade() -> None:
    op.create_table(
        "watches",
        sa.Column("id", _KEY, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        _required("named", sa.Boolean),
        _required("tag", sa.Text),
        _required("lease", sa.BigInteger, "0"),
        _required("nudges", sa.BigInteger, "0"),
        sa.Column("definition", sa.Text),
        sa.Column("report", sa.Text),
    )
    op.create_table(
        "roots",
        sa.Column("id", _KEY, primary_key=True),
        _required("watch_id", sa.BigInteger),
        _required("key", sa.LargeBinary),
        _required("prefix", sa.LargeBinary),
        _required("active", sa.Boolean),
        sa.Column("volume", sa.Text),
        _required("first_seen", sa.Double),
        _required("scanned", sa.Boolean, sa.false()),
    )
    op.create_index("roots_by_watch", "roots", ["watch_id", "key"], unique=True)
    op.create_table(
        "files",
        sa.Column("root_id", sa.BigInteger, primary_key=True),
        sa.Column("path", sa.LargeBinary, primary_key=True),
        *_file_version(),
        sa.Column("event_id", sa.BigInteger),
        _required("misses", sa.Integer, "0"),
        sa.Column("missing_since", sa.Double),
        _required("gone", sa.Boolean, sa.false()),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "events",
        sa.Column("id", _KEY, primary_key=True, autoincrement=False),
        _required("watch_id", sa.BigInteger),
        _required("root_id", sa.BigInteger),
        _required("path", sa.LargeBinary),
        sa.Column("follows", sa.BigInteger),
        _required("kind", sa.Text),
        *_file_version(),
        _required("detected", sa.BigInteger),
        sa.Column("details", sa.LargeBinary),
        _required("stays_until", sa.Double),
        _required("state", sa.Text),
        _required("action", sa.Text),
        _required("succeeded", sa.Text, ""),
        _required("attempt", sa.Integer),
        _required("failures", sa.Integer, "0"),
        _required("replayed", sa.Boolean, sa.false()),
        _required("due_at", sa.Double, "0"),
        sa.Column("location", sa.LargeBinary),
        sa.Column("note", sa.Text),
        sa.Column("finished", sa.Double),
        _required("past", sa.Boolean, sa.false()),
    )
    for name, columns, where in (
        ("events_open", "watch_id state action due_at id", sa.column("finished").is_(None)),
        ("events_past", "path root_id", sa.column("past", sa.Boolean) == sa.true()),
        ("events_in_turn", "follows", sa.column("follows").is_not(None)),
    ):
        options: dict[str, Any] = {"sqlite_where": where, "postgresql_where": where}
        op.create_index(name, "events", columns.split(), unique=columns == "follows", **options)
    op.create_table(
        "attempts",
        sa.Column("event_id", sa.BigInteger, primary_key=True),
        sa.Column("action", sa.Text, primary_key=True),
        sa.Column("attempt", sa.Integer, primary_key=True),
        sa.Column("finished", sa.Double, primary_key=True),
        _required("problem", sa.Text),
        _required("output", sa.Text),
        sqlite_with_rowid=False,
    )
