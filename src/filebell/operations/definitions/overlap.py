"""Finds watches that would take each other's files."""

import math
import os
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from filebell.config import dated
from filebell.config.address import HOME, is_url, parse_url
from filebell.config.connections import Connection
from filebell.config.definitions import Selection, Watch
from filebell.config.problems import Fault, Place, label
from filebell.config.served import ServedWatch
from filebell.detect import meeting
from filebell.detect.selection import Selector

_PORTS = {"sftp": 22, "ftp": 21, "ftps": 21, "smb": 445}


@dataclass(frozen=True)
class _Folder:
    number: int  # Among the watch's paths.
    where: str  # The one spelling of it, with a `/` at its end.
    selection: Selection
    written_to: tuple[str, ...]  # Folders, spelt likewise, which the watch leaves out.

    def enters(self, other: "_Folder") -> bool:
        """Whether it lists the other folder, as itself or as one below it."""
        if not other.where.startswith(self.where):
            return False
        if not (below := other.where[len(self.where) :]):
            return True
        if self.selection.depth == 0:
            return False
        return _selector(self.selection, self.where, self.written_to).why_not(below) is None


@lru_cache(maxsize=256)
def _selector(selection: Selection, top: str, written_to: tuple[str, ...]) -> Selector:
    own = [dated.pattern(folder[len(top) : -1]) for folder in written_to if folder.startswith(top)]
    return Selector(selection, own_folders=own)


def _spelling(location: str, connections: Sequence[Connection]) -> str:
    if not is_url(location):
        return os.path.realpath(location).rstrip("/") + "/"
    address, _ = parse_url(location)
    scheme, path = address.scheme.replace("ftps", "ftp"), address.path.rstrip("/") + "/"
    store = next((c.endpoint for c in connections if c.address.server == address.server), None)
    server = f"{address.host}:{address.port or _PORTS.get(scheme) or (store or '').rstrip('/')}"
    user = address.user if path.startswith(HOME + "/") else ""
    return f"{scheme} {user}@{server.lower()} {path.lower() if scheme == 'smb' else path}"


def _written_to(watch: Watch, source: str) -> Iterator[tuple[str, str]]:
    for key, disposal in ("after", watch.after), ("after_failure", watch.after_failure):
        if disposal and disposal.move and disposal.local_move:
            is_remote = is_url(source)
            yield (
                key,
                str(parse_url(source)[0].join(disposal.move)) if is_remote else disposal.local_move,
            )
    yield from (("actions", folder) for folder in watch.former_folders)


def _folders(watch: Watch, connections: Sequence[Connection]) -> list[_Folder]:
    return [
        _Folder(
            number,
            _spelling(path.source, connections),
            path.selection,
            tuple(_spelling(folder, connections) for _, folder in _written_to(watch, path.source)),
        )
        for number, path in enumerate(watch.paths)
    ]


def check_own_paths(served: ServedWatch, place: Place) -> None:
    folders = sorted(_folders(served.watch, served.connections), key=lambda f: f.where)
    watched, above = {folder.where for folder in folders}, list[_Folder]()
    for folder in folders:
        above = [outer for outer in above if folder.where.startswith(outer.where)]
        if any(outer.enters(folder) for outer in above):
            (place / "paths" / folder.number).refuse(
                "another of its paths covers this folder, so files would fire twice; "
                "give that one all the patterns, or ignore this folder there"
            )
        above.append(folder)
        keys = (
            key for key, _ in _written_to(served.watch, served.watch.paths[folder.number].source)
        )
        for key, written_to in zip(keys, folder.written_to, strict=True):
            if written_to in watched:
                (place / key).refuse(
                    "it would put files into a folder that it watches; choose another"
                )


@dataclass(frozen=True)
class _Claim:
    """Files that a watch could choose."""

    watch: str
    takes: bool
    folder: _Folder
    parts: meeting.Parts
    # Two claims can meet only if, for each of these, one's begins with the other's.
    clues: tuple[str, str, str]


def _claims_of(served: ServedWatch) -> Iterator[_Claim]:
    takes = bool(served.watch.after or served.watch.after_failure)
    for folder in _folders(served.watch, served.connections):
        for parts in meeting.reach(folder.selection):
            fixed = re.split("[*?]", "/".join([*parts[:-1], ""]))[0]
            pieces = re.split("[*?]", parts[-1].lower())
            clues = (folder.where + fixed).lower(), pieces[0], pieces[-1][::-1]
            yield _Claim(served.name, takes, folder, parts, clues)


_last_claims: dict[str, tuple[ServedWatch, list[_Claim]]] = {}  # Replaced whole, for threads.


def _claims(watches: Sequence[ServedWatch]) -> dict[str, list[_Claim]]:
    global _last_claims
    known, now = _last_claims, {}
    for watch in watches:
        entry = known.get(watch.name)
        now[watch.name] = entry if entry and entry[0] is watch else (watch, [*_claims_of(watch)])
    _last_claims = now
    return {name: claims for name, (_, claims) in now.items()}


class _Index:
    """Finds the few claims that could meet a given one, by whichever clue tells the most."""

    def __init__(self, claims: list[_Claim]) -> None:
        self._sorted = [sorted(claims, key=lambda claim: claim.clues[n]) for n in range(3)]
        self._clues = [[claim.clues[n] for claim in self._sorted[n]] for n in range(3)]
        self._lengths = [sorted(set(map(len, clues))) for clues in self._clues]

    def near(self, claim: _Claim) -> Iterator[_Claim]:
        spans = [self._spans(n, clue) for n, clue in enumerate(claim.clues)]
        best = min(range(3), key=lambda n: sum(map(len, spans[n])))
        return (self._sorted[best][at] for span in spans[best] for at in span)

    def _spans(self, n: int, clue: str) -> list[range]:
        bounds = [
            (clue[:size], clue[:size] + "\0") for size in self._lengths[n] if size < len(clue)
        ]
        bounds.append((clue, clue + "\U0010ffff"))
        return [range(*(bisect_left(self._clues[n], end) for end in pair)) for pair in bounds]


def _meet(first: _Claim, second: _Claim) -> bool:
    outer, inner = sorted((first, second), key=lambda claim: len(claim.folder.where))
    if not inner.folder.where.startswith(outer.folder.where):
        return False
    above, below = outer.folder.selection, inner.folder.selection
    between = inner.folder.where[len(outer.folder.where) :].split("/")[:-1]
    most_folders = min(
        math.inf if above.depth is None else above.depth,
        math.inf if below.depth is None else below.depth + len(between),
    )
    fold_case = (
        not (above.case_sensitive and below.case_sensitive) or outer.folder.where[:4] == "smb "
    )
    return (
        meeting.paths_meet(outer.parts, (*between, *inner.parts), most_folders, fold_case)
        and not meeting.ignores(above, below, inner.parts[-1])
        and not meeting.ignores(below, above, outer.parts[-1])
        and outer.folder.enters(inner.folder)
    )


def clashes(changed: Sequence[ServedWatch], running: Sequence[ServedWatch]) -> Iterator[Fault]:
    """At most one for each of the changed watches, which are among the running ones."""
    if not changed:
        return
    claims = _claims(running)
    everyone = [claim for own in claims.values() for claim in own]
    rivals = {True: _Index(everyone), False: _Index([claim for claim in everyone if claim.takes])}
    named = set()
    for watch in reversed(changed):
        met = (
            (own, other)
            for own in claims[watch.name]
            for other in rivals[own.takes].near(own)
            if other.watch != own.watch and _meet(own, other)
        )
        if (pair := next(met, None)) and (pair[0].watch, pair[1].watch) not in named:
            own, other = pair
            named.add((other.watch, own.watch))
            taker = label(own.watch if own.takes else other.watch)
            yield Fault(
                ("watches", own.watch, "paths", str(own.folder.number)),
                f"the watch {label(other.watch)!r} could match the same files, and {taker!r} "
                "moves or deletes them; give them patterns that exclude each other, or join them",
            )
