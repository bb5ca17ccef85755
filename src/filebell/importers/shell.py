"""Command lines as `shell` tasks. Both products give their commands to a shell."""

import re
from collections.abc import Collection

from filebell.actions.arguments import FIELDS
from filebell.errors import UsageError
from filebell.importers.dates import MARK
from filebell.importers.drafts import Task

_LONGEST = 100_000  # Linux passes no argument over 128 KB.
_WINDOWS = re.compile(
    r"""(?:^|[\s"'=])(?:[A-Za-z]:\\|[A-Z]:/|\\\\\w[\w.-]+\\)\w"""
    r"""|\.(?i:bat|cmd|exe|ps1|vbs)(?:["\s]|$)"""
)
_FIELDS = {
    "%y%m%d": "date", "%Y%m%d": "date_long", "%y": "year", "%Y": "year_long", "%m": "month",
    "%d": "day", "%j": "julian_day",
}  # fmt: skip
_IN_BRACES = re.compile(r"(?<!\$)\{([^{}]+)\}")
_PLACEHOLDERS = {
    *(*FIELDS, "paths", "locals", "file"),
    *(order + name for order in ("", "o") for name in _FIELDS.values()),
}
_PIECE = re.compile(r"""\0[^\0]*\0|\\[^\0]|\$\(|(?<!\S)\#|['"()\n]""")


def run(task: Task, script: str, unknown: Collection[str] = ()) -> None:
    if len(script) > _LONGEST:
        raise UsageError(f"its command is over {_LONGEST:,} characters; move it to a script")
    if _WINDOWS.search(script):
        task.differs("its command is for Windows; rewrite it for sh")
    if "<<" in script and "\0" in script:
        task.differs("it has a date and a here-document; check that the date is filled in")
    script = read_dates(task, script)
    for field in _IN_BRACES.findall(script):
        if field in _PLACEHOLDERS or field.endswith(".path"):
            raise UsageError(f"shell text cannot hold {{{field}}}; move the command to a script")
    if unknown:  # The shell would read a missing value as nothing, as in rm -r $PMRootDir/*.
        script = f"exit 1  # Until each variable below has a value.\n{script}"
        task.is_stand_in = True
    task.body = {"shell": script}


def apart(command: str) -> str:
    """The command in a shell of its own, so that its `cd` or `exit` does not affect the next."""
    return f"(\n{command}\n)" if re.search(r"[#\n]|\\$", command) else f"( {command} )"


def read_dates(task: Task, script: str) -> str:
    """Shell text takes no placeholders, so each date is read from a parameter's variable."""
    inside = [""]

    def piece(found: re.Match[str]) -> str:
        text, now = found[0], inside[-1]
        if date := MARK.fullmatch(text):
            day, form = date[1].split(":")
            name = ("o" if day == "date" else "") + _FIELDS[form]
            task.parameters[name] = f"{{{date[1]}}}"
            variable = f"FILEBELL_{name.upper()}"
            return {"'": f"'\"${variable}\"'", '"': f"${{{variable}}}"}.get(now, f'"${variable}"')
        if (now, text[-1] if now == "'" else text) in (
            ("'", "'"), ('"', '"'), ("(", ")"), ("#", "\n"),
        ):  # fmt: skip
            inside.pop()
        elif (now in ("", "(") and text in ("'", '"', "(", "#")) or (
            text == "$(" and now not in ("'", "#")
        ):
            inside.append(text[-1])
        return text

    return _PIECE.sub(piece, script) if "\0" in script else script
