"""Command lines as `shell` tasks. Both products give their commands to a shell."""

import re
import shlex
from collections.abc import Callable, Collection

from filebell.actions.arguments import FIELDS, variable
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
_NAMES = "|".join(
    (*FIELDS, "paths", "locals", "file", "run", *(f"o?{n}" for n in _FIELDS.values()))
)
_PLACEHOLDER = re.compile(
    rf"(?<!\$)\{{(?:{_NAMES}|today|(?:date|today):[^{{}}]+|[^{{}}]+\.path)\}}"
)
_PIECE = re.compile(r"""\0[^\0]*\0|\\[^\0{]|\$\(|(?<!\S)\#|(?<=\.path)\}|['"(){\n]""")


def run(task: Task, script: str, unknown: Collection[str] = ()) -> None:
    if len(script) > _LONGEST:
        raise UsageError(f"its command is over {_LONGEST:,} characters; move it to a script")
    if _WINDOWS.search(script):
        task.differs("its command is for Windows; rewrite it for sh")
    if "<<" in script and "\0" in script:
        task.differs("it has a date and a here-document; check that the date is filled in")
    script = read_dates(task, script)
    if found := _PLACEHOLDER.search(script):
        if "<<" not in script and "`" not in script:
            script = _replace(script, _break_placeholder)
        if left := _PLACEHOLDER.search(script):
            raise UsageError(f"shell text cannot hold {left[0]}; move the command to a script")
        task.remark(f"empty quotes keep {found[0]} from being read as a placeholder")
    if unknown:  # The shell would read a missing value as nothing, as in rm -r $PMRootDir/*.
        script = f"exit 1  # Until each variable below has a value.\n{script}"
        task.is_stand_in = True
    task.body = {"shell": script}


def program(path: str) -> str:
    """A script's path as one word. The shell still reads the variables in it."""
    if re.fullmatch(r"""[\w\0/.,:@%+=~${}-]*|"[^"]*"|'[^']*'""", path):
        return path
    if re.search(r"\$[\w{]", path):
        return '"' + re.sub(r'["`\\]|\$(?=\()', r"\\\g<0>", path) + '"'
    return shlex.quote(path)


def apart(command: str) -> str:
    """The command in a shell of its own, so that its `cd` or `exit` does not affect the next."""
    return f"(\n{command}\n)" if re.search(r"[#\n]|\\$", command) else f"( {command} )"


def read_dates(task: Task, script: str) -> str:
    """Shell text takes no placeholders, so each date is read from a parameter's variable."""

    def read(found: re.Match[str], within: str) -> str:
        if not (date := MARK.fullmatch(found[0])):
            return found[0]
        day, form = date[1].split(":")
        name = ("o" if day == "date" else "") + _FIELDS[form]
        task.parameters[name] = f"{{{date[1]}}}"
        word = variable(name)
        return {"'": f"'\"${word}\"'", '"': f"${{{word}}}"}.get(within, f'"${word}"')

    return _replace(script, read) if "\0" in script else script


def _break_placeholder(found: re.Match[str], within: str) -> str:
    quotes = '""' if within == '"' else "''"
    if found[0] == "}":
        return quotes + "}"
    whole = _PLACEHOLDER.match(found.string, found.start())
    return "{" + quotes if whole and not whole[0].endswith(".path}") else found[0]


def _replace(script: str, change: Callable[[re.Match[str], str], str]) -> str:
    """`change` is given each date and brace, with the quote or bracket that it is within."""
    inside = [""]

    def piece(found: re.Match[str]) -> str:
        text, now = found[0], inside[-1]
        if text[0] in "\0{}":
            return change(found, now)
        if (now, text[-1] if now == "'" else text) in (
            ("'", "'"), ('"', '"'), ("(", ")"), ("#", "\n"),
        ):  # fmt: skip
            inside.pop()
        elif (now in ("", "(") and text in ("'", '"', "(", "#")) or (
            text == "$(" and now not in ("'", "#")
        ):
            inside.append(text[-1])
        return text

    return _PIECE.sub(piece, script)
