"""Where filebell keeps its state."""

import os
from pathlib import Path


def home() -> Path:
    if chosen := os.environ.get("FILEBELL_HOME"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_state_path

    return user_state_path("filebell")
