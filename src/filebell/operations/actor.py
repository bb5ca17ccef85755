"""Whom the central log names for what is done on the command line."""

import getpass
import os


def local_actor() -> str:
    try:
        return f"cli:{getpass.getuser()}"
    except (KeyError, OSError):  # A container's user often has no name.
        return f"cli:{os.getuid()}"
