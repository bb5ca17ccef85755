"""The tables of who may use the API and the console."""

from sqlalchemy import Column, Double, Index, Table, Text

from filebell.ledger.tables import metadata

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("password", Text),  # Its Argon2 hash. With none, only a link signs the user in.
    Column("created", Double, nullable=False),
)

# API tokens, sessions and sign-in links.
passes = Table(
    "passes",
    metadata,
    Column("digest", Text, primary_key=True),  # SHA-256 of the secret, which is kept nowhere.
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),  # A token's own, or else its user's.
    Column("role", Text),  # A token's. The others have their user's.
    Column("issuer", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("expires", Double),
    Column("used", Double),
)

failed_sign_ins = Table(
    "failed_sign_ins",
    metadata,
    Column("key", Text, nullable=False),  # An account, an address or a browser.
    Column("attempt", Text, nullable=False),
    Column("time", Double, nullable=False),
    Index("failed_sign_ins_by_key", "key"),
)
