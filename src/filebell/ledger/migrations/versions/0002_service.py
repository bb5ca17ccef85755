"""What the service needs: definitions, nodes, the central log, accounts and workflow runs."""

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


def _index_where(name: str, table: str, columns: str, condition: str) -> None:
    where = sa.text(condition)
    op.create_index(name, table, columns.split(), sqlite_where=where, postgresql_where=where)


def upgrade() -> None:
    _extend_watches_and_events()
    _add_site()
    _add_accounts()
    _add_runs()


def _extend_watches_and_events() -> None:
    op.add_column("watches", sa.Column("node_id", sa.Text))
    op.add_column("watches", sa.Column("scans", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("watches", sa.Column("problem", sa.Text))
    for table, flag in ("watches", "served"), ("roots", "blind"):
        op.add_column(table, sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false()))
    for count in "rounds", "outages":
        op.add_column("events", sa.Column(count, sa.Integer, nullable=False, server_default="0"))
    op.add_column("events", sa.Column("copies", sa.LargeBinary))
    op.add_column("events", sa.Column("waited", sa.BigInteger, nullable=False, server_default="0"))
    op.create_index("events_by_watch", "events", ["watch_id", "id"])
    rare_state = "state <> 'due' AND state <> 'running' AND state <> 'done' AND state <> 'moving'"
    for column, rare in ("state", rare_state), ("kind", "kind <> 'created'"):
        _index_where(f"events_by_{column}", "events", f"{column} id", rare)
        _index_where(f"events_by_watch_and_{column}", "events", f"watch_id {column} id", rare)


def _add_site() -> None:
    op.create_table(
        "counters", *_required(sa.Text, "name", key=True), *_required(sa.BigInteger, "value")
    )
    op.create_table(
        "writers",
        *_required(sa.Text, "id", key=True),
        *_required(sa.BigInteger, "commits"),
        *_required(sa.Double, "used"),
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


def _add_accounts() -> None:
    op.create_table(
        "users",
        *_required(sa.Text, "name", key=True),
        *_required(sa.Text, "role"),
        sa.Column("password", sa.Text),
        *_required(sa.Double, "created"),
    )
    op.create_table(
        "passes",
        *_required(sa.Text, "digest", key=True),
        *_required(sa.Text, "kind", "name"),
        sa.Column("role", sa.Text),
        *_required(sa.Text, "issuer"),
        *_required(sa.Double, "created"),
        *_optional(sa.Double, "expires", "used"),
    )
    op.create_table(
        "failed_sign_ins", *_required(sa.Text, "key", "attempt"), *_required(sa.Double, "time")
    )
    op.create_index("failed_sign_ins_by_key", "failed_sign_ins", ["key"])


def _add_runs() -> None:
    op.create_table(
        "run_plans", *_required(sa.Text, "id", key=True), *_required(sa.Text, "graph", "snapshot")
    )
    op.create_table(
        "runs",
        sa.Column("number", _KEY, primary_key=True, autoincrement=False),
        *_required(sa.Text, "id"),
        sa.Column("workflow", sa.Text),
        *_required(sa.Text, "plan", "state", "reason", "trigger", "started_by"),
        *_required(sa.Double, "started", "ordered"),
        sa.Column("finished", sa.Double),
        *_required(sa.Text, "parameters", "raised"),
        *_optional(sa.Text, "worker", "pool", "event", "caller", "turn"),
        *_required(sa.BigInteger, "change"),
    )
    op.create_index("runs_in_state", "runs", ["state", "number"])
    op.create_index("runs_by_id", "runs", ["id"], unique=True)
    for columns in "workflow number", "state workflow number", "caller number", "change", "plan":
        op.create_index(f"runs_by_{columns.split()[0]}", "runs", columns.split())
    op.create_table(
        "run_tasks",
        *_required(sa.BigInteger, "run", key=True),
        *_required(sa.Text, "name", key=True),
        *_required(sa.Text, "state"),
        *_optional(sa.Text, "place", "lane"),
        sa.Column("job", sa.BigInteger),
        sa.Column("unsent", sa.Boolean),
        sa.Column("node", sa.Text),
        *_required(sa.Integer, "attempt", "failures"),
        *_optional(sa.Double, "due_at", "started", "finished"),
        *_required(sa.Text, "note", "output"),
        sa.Column("memo", sa.Text),
        sqlite_with_rowid=False,
    )
    for columns in "place state", "lane job run", "unsent", "due_at":
        first = columns.split()[0]
        _index_where(f"run_tasks_by_{first}", "run_tasks", columns, f"{first} IS NOT NULL")
    op.create_table(
        "run_schedules",
        *_required(sa.Text, "workflow", key=True),
        *_required(sa.Text, "rule"),
        *_required(sa.Double, "due"),
    )
