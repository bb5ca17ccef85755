"""The schema. A change here needs a migration, and a new `REVISION`."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    String,
    Table,
    Text,
    false,
    literal_column,
    true,
)

REVISION = "0002"

metadata = MetaData()
# SQLite makes a key the row id only if its type is spelt INTEGER.
Key = BigInteger().with_variant(Integer(), "sqlite")

revisions = Table(
    "alembic_version",
    metadata,
    Column("version_num", String(32), nullable=False),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)

watches = Table(
    "watches",
    metadata,
    Column("id", Key, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("named", Boolean, nullable=False),  # By the user, rather than after its folder.
    Column("tag", Text, nullable=False),  # Random. Ends its event ids, to set them apart anywhere.
    Column("lease", BigInteger, nullable=False, server_default="0"),  # Counts its owners.
    Column("nudges", BigInteger, nullable=False, server_default="0"),  # Counts outside changes.
    Column("definition", Text),
    Column("report", Text),  # What its owner last published.
    Column("node_id", Text),  # Its owner.
    Column("scans", BigInteger, nullable=False, server_default="0"),  # Counts those asked for.
    Column("problem", Text),  # Why the service could not start it, or keep it running.
    Column("served", Boolean, nullable=False, server_default=false()),  # By `filebell serve`.
)

roots = Table(
    "roots",
    metadata,
    Column("id", Key, primary_key=True),
    Column("watch_id", BigInteger, nullable=False),
    Column("key", LargeBinary, nullable=False),  # The folder with links resolved, as first seen.
    Column("prefix", LargeBinary, nullable=False),  # The folder as last given.
    Column("active", Boolean, nullable=False),  # Whether the watch's definition still has it.
    Column("volume", Text),
    Column("first_seen", Double, nullable=False),
    Column("scanned", Boolean, nullable=False, server_default=false()),
    Column("blind", Boolean, nullable=False, server_default=false()),  # And the alert has gone.
    Index("roots_by_watch", "watch_id", "key", unique=True),
)

# The version last recorded of each file that is in place. This is what prevents repeats.
files = Table(
    "files",
    metadata,
    Column("root_id", BigInteger, primary_key=True),
    Column("path", LargeBinary, primary_key=True),
    Column("version", LargeBinary, nullable=False),
    Column("fingerprint", LargeBinary, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("modified", BigInteger, nullable=False),
    Column("event_id", BigInteger),
    Column("misses", Integer, nullable=False, server_default="0"),  # Listings in a row without it.
    Column("missing_since", Double),
    Column("gone", Boolean, nullable=False, server_default=false()),
    sqlite_with_rowid=False,
)

# An event's actions run in order, so it has one delivery at a time, and its row is the outbox.
events = Table(
    "events",
    metadata,
    Column("id", Key, primary_key=True, autoincrement=False),  # Microseconds since the epoch.
    Column("watch_id", BigInteger, nullable=False),
    Column("root_id", BigInteger, nullable=False),
    Column("path", LargeBinary, nullable=False),
    Column("follows", BigInteger),  # The file's previous event.
    Column("kind", Text, nullable=False),
    Column("version", LargeBinary, nullable=False),
    Column("fingerprint", LargeBinary, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("modified", BigInteger, nullable=False),  # Nanoseconds.
    Column("detected", BigInteger, nullable=False),  # Milliseconds.
    Column("details", LargeBinary),
    Column("stays_until", Double, nullable=False),  # Above 0 for a file that was renamed in.
    Column("state", Text, nullable=False),
    Column("action", Text, nullable=False),  # The key of the action whose turn it is, or "".
    Column("succeeded", Text, nullable=False, server_default=""),  # Action keys, one a line.
    Column("attempt", Integer, nullable=False),
    Column("failures", Integer, nullable=False, server_default="0"),
    Column("replayed", Boolean, nullable=False, server_default=false()),
    Column("due_at", Double, nullable=False, server_default="0"),
    Column("location", LargeBinary),  # Where filebell moved the file.
    Column("note", Text),
    Column("finished", Double),
    Column("past", Boolean, nullable=False, server_default=false()),  # Its record has moved on.
    Column("rounds", Integer, nullable=False, server_default="0"),  # Retries by hand, and replays.
    Column("outages", Integer, nullable=False, server_default="0"),  # Among its failures.
    Column("copies", LargeBinary),  # Marks of the copies that its last move made, for links.
    Column("waited", BigInteger, nullable=False, server_default="0"),  # From first sight, in ms.
    Index("events_by_watch", "watch_id", "id"),
)


def _index_where(name: str, columns: str, where: ColumnElement[bool], unique: bool = False) -> None:
    chosen = events.c[tuple(columns.split())]
    Index(name, *chosen, unique=unique, sqlite_where=where)


# These are partial, so that recording a new file writes to one index in the order of its name.
_index_where("events_open", "watch_id state action due_at id", events.c.finished.is_(None))
_index_where("events_past", "path root_id", events.c.past == true())
_index_where("events_in_turn", "follows", events.c.follows.is_not(None), unique=True)

# For browsing. A query must repeat these word for word. With = in them, SQLite would plan each
# `state = ?` anew for each value; with NOT IN, it would build a table for each row written.
RARE_STATE: ColumnElement[bool] = literal_column(
    "state <> 'due' AND state <> 'running' AND state <> 'done' AND state <> 'moving'"
)
RARE_KIND: ColumnElement[bool] = literal_column("kind <> 'created'")
_index_where("events_by_state", "state id", RARE_STATE)
_index_where("events_by_watch_and_state", "watch_id state id", RARE_STATE)
_index_where("events_by_kind", "kind id", RARE_KIND)
_index_where("events_by_watch_and_kind", "watch_id kind id", RARE_KIND)

# An event that succeeded at once with its only action, and with no output, has no row here.
attempts = Table(
    "attempts",
    metadata,
    Column("event_id", BigInteger, primary_key=True),
    Column("action", Text, primary_key=True),
    Column("attempt", Integer, primary_key=True),
    Column("finished", Double, primary_key=True),
    Column("problem", Text, nullable=False),  # Empty for a success.
    Column("output", Text, nullable=False),
    sqlite_with_rowid=False,
)
