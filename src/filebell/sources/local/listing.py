"""Blocking listings, and looks at single paths."""

import os
from collections.abc import Callable, Iterator, Sequence
from stat import S_ISREG

from filebell.errors import cause
from filebell.model import Entry
from filebell.sources.base import Filter, Look, Page
from filebell.text import to_bytes

MakeEntry = Callable[[str, os.stat_result], Entry]

_PAGE = 4096
_ABSENT = (FileNotFoundError, NotADirectoryError)


def locate(prefix: str, path: str) -> str:
    return path if path[:1] == "/" else prefix + path


def walk(
    prefix: str, start: str, wanted: Filter, make_entry: MakeEntry, enter: Callable[[str], None]
) -> Iterator[Page]:
    """Lists depth first. With a `/` after each folder's name, that is the order of the paths."""
    base = "" if start[:1] == "/" else prefix
    lstat, page, work = os.lstat, Page(), 0
    stack = [iter([start])]
    while stack:
        for path in stack[-1]:
            if (work := work + 1) > _PAGE:
                yield page
                page, work = Page(), 0
            try:
                if not path or path[-1] == "/":
                    enter(path)  # Before listing: a file landing in between is seen by neither.
                    stack.append(iter(_read_folder(base, path, wanted)))
                    break
                if S_ISREG((found := lstat(base + path)).st_mode):
                    page.entries.append(make_entry(path, found))
            except OSError as error:
                if not path:
                    raise
                if not isinstance(error, _ABSENT):
                    page.unreadable[path] = cause(error)
        else:
            stack.pop()
    yield page


def _read_folder(base: str, folder: str, wanted: Filter) -> list[str]:
    if folder and os.path.islink(base + folder[:-1]):
        return []
    paths, wants = [], wanted.wants
    with os.scandir(base + folder) as children:
        for child in children:
            path = folder + child.name
            if child.is_dir(follow_symlinks=False):
                if wanted.enters(path + "/"):
                    paths.append(path + "/")
            elif wants(path):
                paths.append(path)
    paths.sort(key=None if all(map(str.isascii, paths)) else to_bytes)
    return paths


def stat(prefix: str, paths: Sequence[str], make_entry: MakeEntry) -> list[Look]:
    looks: list[Look] = []
    for path in paths:
        try:
            found = os.lstat(locate(prefix, path))
        except OSError as error:
            looks.append(None if isinstance(error, _ABSENT) else error)
        else:
            looks.append(make_entry(path, found) if S_ISREG(found.st_mode) else None)
    return looks
