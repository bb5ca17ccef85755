"""Lists a tree many folders at a time, and gives it out in the order of its paths."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from operator import attrgetter

from filebell.errors import cause
from filebell.model import Entry
from filebell.sources.base import Filter, Page
from filebell.sources.remote.session import Listing
from filebell.text import to_bytes

PAGE = 4096

List = Callable[[str, Callable[[str], bool]], Awaitable[Listing]]


class _Folder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.children: list[Entry | _Folder] = []
        self.unreadable: dict[str, str] = {}
        self.listed: asyncio.Future[None] = asyncio.get_running_loop().create_future()


def is_plain_name(name: str) -> bool:
    """A server could list a name that leads out of its folder."""
    return name not in ("", ".", "..") and "/" not in name and "\0" not in name


async def walk(
    list_folder: List, start: str, wanted: Filter, at_once: int
) -> AsyncGenerator[Page, None]:
    """Raises if the watched folder itself cannot be listed, or the connection fails."""
    queue: asyncio.Queue[_Folder] = asyncio.Queue()
    workers: list[asyncio.Task[None]] = []
    failure: list[Exception] = []

    def enqueue(folder: _Folder) -> None:
        queue.put_nowait(folder)
        if len(workers) < at_once:
            workers.append(asyncio.create_task(work()))

    async def work() -> None:
        while True:
            folder = await queue.get()
            try:
                if not failure:
                    for subfolder in await _read(list_folder, folder, wanted):
                        enqueue(subfolder)
            except Exception as error:
                failure.append(error)
            if not folder.listed.done():
                folder.listed.set_result(None)

    enqueue(top := _Folder(start))
    stack: list[Iterator[Entry | _Folder]] = [iter([top])]
    page = Page()
    try:
        while stack:
            for child in stack[-1]:
                if isinstance(child, Entry):
                    page.entries.append(child)
                    if len(page.entries) >= PAGE:
                        yield page
                        page = Page()
                    continue
                await child.listed
                if failure:
                    raise failure[0]
                page.unreadable |= child.unreadable
                stack.append(iter(child.children))
                child.children = []
                break
            else:
                stack.pop()
        yield page
    finally:
        for worker in workers:
            worker.cancel()


async def _read(list_folder: List, folder: _Folder, wanted: Filter) -> list[_Folder]:
    above, wants = folder.path, wanted.wants
    try:
        listing = await list_folder(above, lambda name: wants(above + name))
    except OSError as error:
        if not above or isinstance(error, ConnectionError | TimeoutError):
            raise
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            folder.unreadable[above] = cause(error)
        return []
    files = {}  # By name, since some servers list one twice.
    for file in listing.files:
        if not is_plain_name(name := file.path):
            listing.unreadable[name] = "no file can have this name"
        elif wants(path := above + name):
            file.path, files[name] = path, file
    names = filter(is_plain_name, set(listing.folders))
    subfolders = [_Folder(path) for name in names if wanted.enters(path := f"{above}{name}/")]
    folder.unreadable = {
        above + name: why
        for name, why in listing.unreadable.items()
        if (wanted.enters if name.endswith("/") else wants)(above + name)
    }
    folder.children = [*files.values(), *subfolders]
    plain = all(map(str.isascii, files)) and all(sub.path.isascii() for sub in subfolders)
    folder.children.sort(key=attrgetter("path") if plain else lambda child: to_bytes(child.path))
    return subfolders
