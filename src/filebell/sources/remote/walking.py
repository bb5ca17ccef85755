"""Lists a tree many folders at a time, and gives it out in the order of its paths."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from operator import attrgetter

from filebell.errors import cause
from filebell.model import Entry
from filebell.sources.base import Filter, Page
from filebell.sources.remote.session import Listing
from filebell.text import to_bytes

PAGE = 4096

Lot = dict[str, Callable[[str], bool]]  # Folders, each with a test of the names that are wanted.
List = Callable[[Lot], Awaitable[Sequence[Listing | OSError]]]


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
    list_lot: List, start: str, wanted: Filter, at_once: int, lot_size: int = 1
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
            lot = [await queue.get()]
            lot += [queue.get_nowait() for _ in range(min(lot_size - 1, queue.qsize() // at_once))]
            try:
                if not failure:
                    for folder, found in zip(lot, await _list(list_lot, lot, wanted), strict=True):
                        for subfolder in _fill(folder, found, wanted):
                            enqueue(subfolder)
            except Exception as error:
                failure.append(error)
            for folder in lot:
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


async def _list(list_lot: List, lot: list[_Folder], wanted: Filter) -> Sequence[Listing | OSError]:
    def inside(above: str) -> Callable[[str], bool]:
        return lambda name: wanted.wants(above + name)

    try:
        return await list_lot({folder.path: inside(folder.path) for folder in lot})
    except OSError as error:
        return [error] * len(lot)


def _fill(folder: _Folder, listing: Listing | OSError, wanted: Filter) -> list[_Folder]:
    """Returns its subfolders."""
    above, wants = folder.path, wanted.wants
    if isinstance(listing, OSError):
        if not above or isinstance(listing, ConnectionError | TimeoutError):
            raise listing
        if not isinstance(listing, FileNotFoundError | NotADirectoryError):
            folder.unreadable[above] = cause(listing)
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
