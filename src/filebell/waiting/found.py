"""What a wait returns."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from filebell.model import Entry, full_path
from filebell.text import iso_time, utc


@dataclass(frozen=True)
class Match:
    path: str  # Where it is now: in the archive, if it was moved.
    relpath: str
    name: str
    size: int
    modified: datetime

    @classmethod
    def of(cls, entry: Entry, prefix: str, place: str) -> "Match":
        relpath, modified = entry.path.rstrip("/"), utc(entry.modified // 1_000_000)
        return cls(
            full_path(prefix, place), relpath, relpath.rpartition("/")[2], entry.size, modified
        )

    def to_dict(self) -> dict[str, Any]:
        facts = {key: getattr(self, key) for key in ("path", "relpath", "name", "size")}
        return facts | {"modified": iso_time(round(self.modified.timestamp() * 1000))}


@dataclass(frozen=True)
class Found(Match):
    """The first match, with all of them in `matches`: by path, and then oldest first."""

    matches: tuple[Match, ...]

    @property
    def paths(self) -> list[str]:
        return [match.path for match in self.matches]

    def __fspath__(self) -> str:
        return self.path
