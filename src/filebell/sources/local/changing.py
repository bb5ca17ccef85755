"""Blocking changes to files, none of which overwrites."""

import ctypes
import errno
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from io import UnsupportedOperation
from typing import BinaryIO

from filebell.text import to_bytes

_AT_FDCWD = -100
_RENAME_NOREPLACE = 1
_renameat2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)


def _error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)


def rename(path: str, target: str) -> None:
    if _renameat2:
        if not _renameat2(
            _AT_FDCWD, to_bytes(path), _AT_FDCWD, to_bytes(target), _RENAME_NOREPLACE
        ):
            return
        if (number := ctypes.get_errno()) not in (errno.EINVAL, errno.ENOSYS):
            raise _error(number, target)
    # NFS, most FUSE mounts and macOS lack the flag.
    if os.path.lexists(target):
        raise _error(errno.EEXIST, target)
    os.rename(path, target)


def write(path: str, content: BinaryIO, modified: int) -> None:
    try:
        # The copy of a private file must not be readable by more people than the original.
        original = os.fstat(content.fileno())
        mode = original.st_mode & 0o777 if original.st_nlink else 0o666  # A download has no name.
    except UnsupportedOperation:
        mode = 0o666
    with suppress(FileNotFoundError):
        os.unlink(path)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as copy:
        shutil.copyfileobj(content, copy, 1 << 20)
        copy.flush()
        with suppress(PermissionError):  # Some shares let no client set times.
            os.utime(copy.fileno(), ns=(modified, modified))
        os.fsync(copy.fileno())


def make_folder(folder: str) -> None:
    if os.access(folder + "/", os.W_OK | os.X_OK):
        return
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise _error(errno.ENOTDIR, folder)
    os.makedirs(folder, exist_ok=True)
    if not os.access(folder, os.W_OK | os.X_OK):
        read_only = os.statvfs(folder).f_flag & os.ST_RDONLY
        raise _error(errno.EROFS if read_only else errno.EACCES, folder)


def remove_empty_folders(folder: str) -> None:
    for path, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            os.rmdir(path)


def sync(folders: Iterable[str]) -> None:
    for folder in folders:
        # A drop box may be writable and not readable, and some mounts cannot sync a folder.
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
