"""Which mount a folder is on, and whether other machines can write to it."""

import os
import re
from typing import NamedTuple

from filebell.text import to_name

_SHARED_TYPES = re.compile(
    r"nfs\d?|cifs|smb\w*|9p|afs|ceph|coda|davfs|drvfs|fakeowner|gfs2?|glusterfs|gpfs|beegfs"
    r"|lustre|ocfs2|prl_fs|vboxsf|virtiofs|vmhgfs|fuse|fuse\..*"
)


class Mount(NamedTuple):
    point: str
    type: str
    source: str

    @property
    def shared(self) -> bool:
        return _SHARED_TYPES.fullmatch(self.type) is not None


def read_mounts() -> list[Mount]:
    try:
        with open("/proc/self/mountinfo", "rb") as table:
            return [_parse(line) for line in table]
    except FileNotFoundError:
        return []


def _parse(line: bytes) -> Mount:
    fields = line.split(b" ")
    dash = fields.index(b"-", 6)
    return Mount(*(_unescape(fields[place]) for place in (4, dash + 1, dash + 2)))


def _unescape(field: bytes) -> str:
    return to_name(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), field))


def mount_of(real_path: str, mounts: list[Mount]) -> Mount:
    # The last of several on one point is the one on top.
    above = [mount for mount in reversed(mounts) if is_within(real_path, mount.point)]
    if above:
        return max(above, key=lambda mount: len(mount.point))
    while not os.path.ismount(real_path):
        real_path = os.path.dirname(real_path)
    return Mount(real_path, "", "")


def is_within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")
