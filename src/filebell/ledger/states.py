"""The life of an event."""

from typing import Final

DUE: Final = "due"
RUNNING: Final = "running"
MOVING: Final = "moving"  # Its actions succeeded, and its file is to be moved or deleted.
PARKING: Final = "parking"  # It failed, and its file is to be moved to the folder for failures.
FAILED: Final = "failed"
DONE: Final = "done"
SUPERSEDED: Final = "superseded"  # A newer version took its place before it succeeded.
GONE: Final = "gone"  # Its file went away before it succeeded.

NEXT: Final = {
    DUE: {RUNNING, SUPERSEDED, GONE},
    RUNNING: {DUE, MOVING, PARKING, FAILED, DONE, SUPERSEDED, GONE},
    MOVING: {MOVING, DONE},
    PARKING: {PARKING, FAILED, SUPERSEDED},
    FAILED: {DUE, SUPERSEDED, GONE},
    DONE: {DUE},
    SUPERSEDED: set[str](),
    GONE: set[str](),
}
FINISHED: Final = {DONE, SUPERSEDED, GONE}
