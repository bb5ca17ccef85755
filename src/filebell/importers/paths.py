"""The path of a file that is waited for."""

import posixpath
import re
from collections.abc import Collection

from filebell.config.address import is_url
from filebell.errors import UsageError
from filebell.importers.dates import MARK, as_placeholders
from filebell.importers.drafts import Task
from filebell.importers.settings import Settings

_WINDOWS = re.compile(r"[A-Za-z]:(?:[\\/]|$)|\\\\")
_OF_THE_ENVIRONMENT = re.compile(r"(?<![$%~])(?:\$[A-Za-z_]\w*|%[A-Za-z_]\w+%(?!%))")
_LONGEST = 1000


def waited_for(
    task: Task, given: str, settings: Settings, reported: Collection[str] = ()
) -> dict[str, object]:
    """The options of a wait that say which file. Raises if no wait could take the path."""
    path, windows = given, bool(_WINDOWS.match(given))
    if windows:
        path = path.replace("\\", "/")
    mapped = _mapped(path, settings, windows)
    if not path.strip() or len(path) > _LONGEST:
        raise UsageError(f"its path is empty, or longer than {_LONGEST} characters")
    if re.search(r"[*?]", posixpath.dirname(path)):
        raise UsageError(f"only the last part of {as_placeholders(path)} can have wildcards")
    if re.search(r"[{}]", mapped or path):
        raise UsageError(f"the braces in {as_placeholders(path)} would be read as a placeholder")
    if "://" in path:
        raise UsageError("its path is a URL")
    if windows and not mapped:
        task.differs(
            f"{as_placeholders(path)} is a Windows path; say where it is now with "
            f"--path '{as_placeholders(posixpath.dirname(path))}=FOLDER'"
        )
    variable = _OF_THE_ENVIRONMENT.search(MARK.sub("/", mapped or path))
    path = as_placeholders(mapped or path)
    if variable and variable[0] not in reported:
        task.differs(f"{variable[0]} in its path is not filled in; give the folder with --path")
    elif not (windows or is_url(path) or path.startswith(("/", "%%", *reported))):
        task.differs(f"{path} is relative, and the export does not say to what")
    elif "\\" in path:
        task.differs(f"{path} has a backslash, which separates no folders here")
    return {"path": path} if windows else {"path": path, "case_sensitive": True}


def _mapped(path: str, settings: Settings, windows: bool) -> str | None:
    for given in sorted(settings.paths, key=len, reverse=True):
        old = given.replace("\\", "/").rstrip("/") + "/"
        head = path[: len(old)]
        if head == old or (windows and head.lower() == old.lower()):
            return f"{settings.paths[given].rstrip('/')}/{path[len(old) :]}"
    return None
