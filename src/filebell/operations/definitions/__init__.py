"""A site's definitions: read from the store, checked against each other, and changed."""

from filebell.operations.definitions.changes import apply_file, delete, save, switch
from filebell.operations.definitions.drafts import draft, load, preview_file, users_of
from filebell.operations.definitions.showing import export, shown
from filebell.operations.definitions.snapshots import restore, snapshot

__all__ = [
    "apply_file",
    "delete",
    "draft",
    "export",
    "load",
    "preview_file",
    "restore",
    "save",
    "shown",
    "snapshot",
    "switch",
    "users_of",
]
