"""Finds a command's program at the start, and says why it could not run."""

import os
import shlex
import shutil

from filebell.errors import UsageError


def find_program(name: str, folder: str | None = None) -> str:
    if folder and ("/" in name or not shutil.which(name)):
        beside = os.path.normpath(os.path.join(folder, os.path.expanduser(name)))
        if "/" not in name and os.path.isfile(beside):
            raise UsageError(f"the command {name} is not on the PATH", f"Write ./{name}")
        name = beside if "/" in name else name
    program = shutil.which(name)
    if program is None:
        raise _not_found(name)
    try:
        with open(program, "rb") as file:
            first_line = file.readline(256)
    except OSError:
        return os.path.abspath(program)  # A binary may be executable and not readable.
    if first_line.startswith(b"#!"):
        _check_interpreter(name, os.fsdecode(first_line[2:]))
    elif first_line.startswith(b"\xef\xbb\xbf#!"):
        raise UsageError(f"{name} begins with a byte order mark", "Save it as UTF-8 without one.")
    elif b"\0" not in first_line and not first_line.startswith(b"\x7fELF"):
        raise UsageError(f"{name} does not say what runs it", "Begin it with a line like #!/bin/sh")
    return os.path.abspath(program)


def _not_found(name: str) -> UsageError:
    if os.path.isfile(name) and "/" not in name:
        return UsageError(f"the command {name} is not on the PATH", f"Write ./{name}")
    if os.path.isfile(name):
        return UsageError(f"{name} is not executable", f"Run: chmod +x {shlex.quote(name)}")
    hint = "Check its spelling, or give its full path."
    if " " in name:
        hint = "Give the program and each argument as separate words, without quotes around them."
    return UsageError(f"the command {name!r} was not found", hint)


def _check_interpreter(name: str, line: str) -> None:
    if line.endswith("\r\n"):
        raise UsageError(f"{name} has Windows line endings", "Save it with LF line endings.")
    words = line.split() or [""]
    through_env = os.path.basename(words[0]) == "env" and len(words) == 2 and words[1][0] != "-"
    for interpreter in words[: 2 if through_env else 1]:
        if shutil.which(interpreter) is None:
            raise UsageError(
                f"{name} is run by {interpreter!r}, which was not found", "Correct its #! line."
            )
