"""The Python API. `filebell` exports it, and imports each part when it is first used."""
