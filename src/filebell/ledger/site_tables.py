"""The tables of what is not one watch's own: definitions, nodes and the central log."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Table, Text

from filebell.ledger.tables import Key, metadata

# Every node reads this twice a second, and reads more only when a count has risen.
counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

# Each connection to PostgreSQL counts its commits, to learn the fate of one that got no answer.
writers = Table(
    "writers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("commits", BigInteger, nullable=False),
    Column("used", Double, nullable=False),
)

definitions = Table(
    "definitions",
    metadata,
    Column("section", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("body", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("file", Text),
    Column("switch", Boolean),
    Column("version", BigInteger, nullable=False),
)

# A process that runs watches: `filebell serve`, `filebell watch`, or a loop in Python.
nodes = Table(
    "nodes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("pool", Text),  # Only `filebell serve` has one.
    Column("workers", Text, nullable=False),  # One a line.
    Column("url", Text),
    Column("key", Text),  # The fingerprint of its key.
    Column("started", Double, nullable=False),
    Column("seen", Double, nullable=False),  # On the database's clock.
)

log_lines = Table(
    "log_lines",
    metadata,
    Column("id", Key, primary_key=True),
    Column("time", Double, nullable=False),
    Column("level", Text, nullable=False),  # info, warning or error.
    Column("message", Text, nullable=False),
    Column("watch", Text),
    Column("actor", Text),  # Who did it, if a person or a token did.
    Column("node", Text),
    Index("log_by_watch", "watch", "id"),
    Index("log_by_level", "level", "id"),
)

# For charts. A crash may leave the last second uncounted.
tallies = Table(
    "tallies",
    metadata,
    Column("hour", BigInteger, primary_key=True),  # Since the epoch.
    Column("watch_id", BigInteger, primary_key=True),
    Column("arrived", BigInteger, nullable=False),
    Column("done", BigInteger, nullable=False),
    Column("failed", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

deadlines = Table(
    "deadlines",
    metadata,
    Column("watch_id", BigInteger, primary_key=True),
    Column("key", Text, primary_key=True),  # Tells a watch's expectations apart.
    Column("judged_until", Double, nullable=False),
    Column("missed", Text),  # What is late, in words, until it comes.
)
