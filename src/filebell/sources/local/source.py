"""The local source: decides where blocking calls run, and what the folder's health is."""

import asyncio
import errno
import os
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from stat import S_ISDIR, S_ISREG
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

from filebell.errors import Missing, Unavailable, cause
from filebell.model import Entry
from filebell.sources.base import Changed, Filter, Look, Page, Source, Traits, end_of_range
from filebell.sources.local import changing, listing, probing, versions
from filebell.sources.local.helper import Helper
from filebell.sources.local.mounts import is_within, mount_of, read_mounts

if TYPE_CHECKING:
    from filebell.sources.local.notifier import Notifier

T = TypeVar("T")

DISK = Traits(default_settle=10.0, is_local=True, sees_writers=True, has_change_times=True)
SHARE = Traits(default_settle=30.0, is_local=True)

_SHARE_DEADLINE = 120.0
_MANY = 2048
_SLOW_TO_REMOVE = 16 * 1024 * 1024


class LocalSource(Source):
    def __init__(self, folder: str) -> None:
        super().__init__()
        self.prefix = folder.rstrip("/") + "/"
        self.traits = DISK
        self._folder = folder
        self._make_entry: listing.MakeEntry = versions.disk_entry
        self._identity: tuple[int, int] | None = None
        self._volume: dict[str, str] = {}
        self._threads: ThreadPoolExecutor | None = None
        self._helper = Helper()
        self._notifier: Notifier | None = None
        self._no_events: str | None = "notifications are off"
        self._share_below: str | None = None

    async def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        """A disk answers sooner than a thread wakes. A share may never answer."""
        if self.traits is DISK:
            return function(*arguments)
        # Its own threads, so that a share that hangs holds up no other.
        self._threads = self._threads or ThreadPoolExecutor(4)
        call = asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)
        try:
            return await asyncio.wait_for(call, _SHARE_DEADLINE)
        except TimeoutError:
            raise TimeoutError(errno.ETIMEDOUT, "The mount does not answer") from None

    def _locate(self, path: str) -> str:
        return listing.locate(self.prefix, path)

    def resolve(self, path: str = "") -> str:
        return os.path.realpath(self._locate(path))

    async def check(self) -> dict[str, str]:
        try:
            found = await self._call(os.stat, self._folder)
            if not S_ISDIR(found.st_mode):
                raise Unavailable(
                    f"{self._folder} is not a folder",
                    "Name the folder, and choose the file with --match.",
                )
            if not await self._call(os.access, self._folder, os.R_OK | os.X_OK):
                raise PermissionError(errno.EACCES, "Permission denied")
            if self._identity != (found.st_dev, found.st_ino):
                self._volume = await self._call(self._find_volume)
                self.hints.lost |= self._identity is not None  # Another folder has its path.
                self._identity = found.st_dev, found.st_ino
        except OSError as error:
            raise self._unavailable(error) from None
        return self._volume

    def _unavailable(self, error: OSError) -> Unavailable:
        if not isinstance(error, FileNotFoundError):
            hint = "Check the path, and this user's permission to read it."
            return Unavailable(f"cannot read the folder {self._folder}: {cause(error)}", hint)
        hint = "Create it, or correct the path."
        if "*" in self._folder or "?" in self._folder:
            hint = "Name the folder alone, and give the wildcard to --match."
        return Missing(f"the folder {self._folder} does not exist", hint)

    def _find_volume(self) -> dict[str, str]:
        real, mounts = self.resolve(), read_mounts()
        mount = mount_of(real, mounts)
        self.traits = SHARE if mount.shared else DISK
        self._make_entry = versions.share_entry if mount.shared else versions.disk_entry
        below = (other for other in mounts if other.shared and is_within(other.point, real))
        self._share_below = next((other.point for other in below), None)
        return {**mount._asdict(), "id": f"{os.statvfs(real).f_fsid:x}"}

    def volume_change(self, first: dict[str, str], current: dict[str, str]) -> str | None:
        differing = {key for key in first if first[key] != current[key]}
        # A disk may get another device name at boot, and some file systems another id at mount.
        if differing <= {"id"} or (differing == {"source"} and first["id"] != "0"):
            return None
        place = "{source} ({type}) at {point}"
        return f"it was on {place.format(**first)}, and is now on {place.format(**current)}"

    async def scan(self, folder: str, wanted: Filter) -> AsyncGenerator[Page, None]:
        enter = self._notifier.add if self._notifier and self.traits is DISK else lambda _: None
        pages = listing.walk(self.prefix, folder, wanted, self._make_entry, enter)
        try:
            page = await self._call(next, pages, None)
            while page:
                yield page
                if page := await self._call(next, pages, None):
                    await asyncio.sleep(0)
        except OSError as error:
            raise self._unavailable(error) from None

    async def stat(self, paths: Sequence[str]) -> list[Look]:
        try:
            return await self._call(listing.stat, self.prefix, paths, self._make_entry)
        except TimeoutError as error:
            return [error] * len(paths)

    async def probe(self, paths: Sequence[str]) -> list[Look]:
        if self.traits is SHARE:  # A lease says nothing of writers on other machines.
            return await self.stat(paths)
        looks = await self._helper.probe(self.prefix, paths) if len(paths) >= _MANY else None
        looks = looks or probing.probe(self.prefix, paths)
        if self._notifier:
            self._notifier.read()
            for look in looks:
                if isinstance(look, Entry) and look.writer == "unknown":
                    look.writer = "open" if self._notifier.is_being_written(look) else "unknown"
        return looks

    def expect_backlog(self) -> None:
        if self.traits is DISK:
            self._helper.start()

    def same(self, version: bytes, fingerprint: bytes, probed: Entry, signs: int) -> bool:
        return versions.same(version, fingerprint, probed, signs)

    def listen(self, ring: Callable[[], None]) -> None:
        try:
            from filebell.sources.local.notifier import Notifier

            self._notifier = Notifier(self.prefix, lambda: self.hints, ring)
            self._no_events = None
        except (ImportError, AttributeError):
            self._no_events = "this system has no inotify"
        except OSError as error:
            self._no_events = f"inotify: {cause(error)}; raise fs.inotify.max_user_instances"

    def read_hints(self) -> None:
        if self._notifier:
            self._notifier.read()

    @property
    def why_polled(self) -> str | None:
        if self.traits is SHARE:
            return f"a mount of type {self._volume['type']} tells of no other machine's writes"
        if self._notifier and self._notifier.out_of_watches:
            return "out of inotify watches; raise the sysctl fs.inotify.max_user_watches"
        if self._share_below and not self._no_events:
            return f"the mount at {self._share_below} tells of no other machine's writes"
        return self._no_events

    async def read(
        self, file: Entry, start: int = 0, length: int | None = None
    ) -> AsyncGenerator[bytes, None]:
        def block_at(descriptor: int, offset: int) -> bytes:
            block = os.pread(descriptor, min(1 << 20, stop - offset), offset)
            found = os.fstat(descriptor)
            if not block or (found.st_size, found.st_mtime_ns) != (file.size, file.modified):
                raise Changed
            return block

        call = asyncio.to_thread if self.traits is DISK else self._call
        stop = end_of_range(file, start, length)
        with await call(self.open, file.path) as content:
            while start < stop:
                yield (block := await call(block_at, content.fileno(), start))
                start += len(block)

    def open(self, path: str) -> BinaryIO:
        # A link or a pipe may have taken the file's name since it was judged.
        descriptor = os.open(self._locate(path), probing.READ_FLAGS)
        if not S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EINVAL, "Not a regular file", self._locate(path))
        return open(descriptor, "rb")

    async def write(self, path: str, content: BinaryIO, modified: int) -> None:
        await asyncio.to_thread(changing.write, self._locate(path), content, modified)

    async def exists(self, path: str) -> bool:
        try:
            await self._call(os.lstat, self._locate(path))
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    async def is_folder(self, path: str) -> bool:
        try:
            return await self._call(os.path.isdir, self._locate(path))
        except TimeoutError as error:
            raise self._unavailable(error) from None

    async def rename(self, path: str, target: str) -> None:
        await self._call(changing.rename, self._locate(path), self._locate(target))

    async def remove(self, file: Entry) -> None:
        call = asyncio.to_thread if file.size > _SLOW_TO_REMOVE else self._call
        await call(os.unlink, self._locate(file.path))

    async def make_folder(self, folder: str) -> None:
        await self._call(changing.make_folder, self._locate(folder))

    async def remove_empty_folders(self, folder: str) -> None:
        await self._call(changing.remove_empty_folders, self._locate(folder))

    async def sync(self, folders: Iterable[str]) -> None:
        await self._call(changing.sync, [self._locate(folder) for folder in folders])

    def close(self) -> None:
        self._helper.close()
        if self._notifier:
            self._notifier.close()
            self._notifier = None
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)
