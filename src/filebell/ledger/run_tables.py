"""The tables of workflow runs."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Table, Text

from filebell.ledger.tables import Key, metadata

# A workflow as it was when runs of it started.
run_plans = Table(
    "run_plans",
    metadata,
    Column("id", Text, primary_key=True),  # A digest of the rest.
    Column("graph", Text, nullable=False),
    Column("snapshot", Text, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("number", Key, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False),
    Column("workflow", Text),  # None for a lone action on its way to a worker.
    Column("plan", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("trigger", Text, nullable=False),  # manual, schedule, watch or task.
    Column("started_by", Text, nullable=False),
    Column("started", Double, nullable=False),
    Column("ordered", Double, nullable=False),  # The time that its `{date}` goes by.
    Column("finished", Double),
    Column("parameters", Text, nullable=False),
    Column("raised", Text, nullable=False),
    Column("worker", Text),  # Of the tasks that name none.
    Column("pool", Text),  # Of the watch that started it.
    Column("event", Text),  # As its tasks are given it.
    Column("caller", Text),  # The action of an event, or the task of a run, that awaits it.
    Column("turn", Text),  # Which of the caller's tries it answers.
    Column("change", BigInteger, nullable=False),  # The count of changes at its last.
    Index("runs_by_id", "id", unique=True),
    Index("runs_by_workflow", "workflow", "number"),
    Index("runs_by_state", "state", "workflow", "number"),
    Index("runs_in_state", "state", "number"),
    Index("runs_by_plan", "plan"),
    Index("runs_by_caller", "caller", "number"),
    Index("runs_by_change", "change"),
)

run_tasks = Table(
    "run_tasks",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("state", Text, nullable=False),
    Column("place", Text),  # Which nodes may run it, for as long as it needs one.
    Column("lane", Text),  # Shared by the tasks that one `jobs` limits.
    Column("job", BigInteger),  # Tells apart the times that it was sent to a queue.
    Column("unsent", Boolean),  # None once sent. Until then, whether it may share a trip.
    Column("node", Text),
    Column("attempt", Integer, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("due_at", Double),  # The end of its sleep, timeout or pause.
    Column("started", Double),
    Column("finished", Double),
    Column("note", Text, nullable=False),  # What it waits for, or why it ended as it did.
    Column("output", Text, nullable=False),
    Column("memo", Text),  # What a wait for files has seen and found.
    sqlite_with_rowid=False,
)

for _first, *_rest in (["place", "state"], ["lane", "job", "run"], ["unsent"], ["due_at"]):
    _is_set = run_tasks.c[_first].is_not(None)
    _columns = run_tasks.c[(_first, *_rest)]
    Index(f"run_tasks_by_{_first}", *_columns, sqlite_where=_is_set)

run_schedules = Table(
    "run_schedules",
    metadata,
    Column("workflow", Text, primary_key=True),
    Column("rule", Text, nullable=False),  # The cron lines and the zone that `due` came from.
    Column("due", Double, nullable=False),
)
