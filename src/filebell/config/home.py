"""Where filebell keeps its state."""

import os
from pathlib import Path

from filebell.errors import UsageError


def home() -> Path:
    if os.environ.get("FILEBELL_STORE"):
        raise UsageError("FILEBELL_STORE is set, and only SQLite is supported", "Unset it.")
    if chosen := os.environ.get("FILEBELL_HOME"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_state_path

    return user_state_path("filebell")
