"""Markers and checksum files: their names, and whether a marker vouches for the data."""

import re
from posixpath import splitext
from typing import Literal

from filebell.model import Entry

Vouching = Literal["no", "perhaps", "yes"]

_FIELD = re.compile(r"\{name\}|\{stem\}")


def companion_of(path: str, template: str) -> str:
    """A companion lies beside its file or folder; one with a fixed name, inside a folder."""
    if "{" not in template:
        return path[: path.rfind("/") + 1] + template
    folder, slash, name = path.rstrip("/").rpartition("/")
    if "{name}" in template:
        return folder + slash + template.replace("{name}", name)
    return folder + slash + template.replace("{stem}", splitext(name)[0])


def name_pattern(template: str) -> str:
    """A regex for the name of any companion."""
    return "[^/]+".join(map(re.escape, _FIELD.split(template)))


def identity(marker: Entry) -> bytes:
    """On S3 all empty markers have one version, and only their times tell them apart."""
    return b"%d %b" % (marker.modified, marker.version)


def read_identity(known: bytes) -> tuple[int, bytes]:
    """The time and the version."""
    modified, _, version = known.partition(b" ")
    return int(modified), version


def vouches(marker: Entry, data: Entry, used: bytes | None) -> Vouching:
    """Whether the marker came after the data. `used` is the marker of the data's last version.

    Copying tools keep a file's own time, and may bring a set of files in any order. So when the
    times of writing and of arrival disagree, the marker counts but does not end the wait.
    """
    written_after = marker.modified >= data.modified
    arrived_after = marker.changed >= data.changed
    if identity(marker) == used or not (written_after or arrived_after):
        return "no"
    return "yes" if written_after and arrived_after else "perhaps"
