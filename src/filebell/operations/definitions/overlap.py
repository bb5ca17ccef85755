"""Finds watches that would take each other's files."""

import math
import os
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from filebell.config.problems import Fault, label
from filebell.config.served import ServedWatch
from filebell.detect import meeting
from filebell.operations.definitions.folders import Folder, folders_of


@dataclass(frozen=True)
class _Claim:
    """Files that a watch could choose."""

    watch: str
    takes: bool
    folder: Folder
    parts: meeting.Parts
    # Two claims can meet only if, for each of these, one's begins with the other's.
    clues: tuple[str, str, str]


def _claims_of(served: ServedWatch) -> Iterator[_Claim]:
    takes = bool(served.watch.after or served.watch.after_failure)
    for folder in folders_of(served, os.path.realpath):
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
        and not meeting.ignores(above, outer.parts[-1], below, inner.parts[-1])
        and not meeting.ignores(below, inner.parts[-1], above, outer.parts[-1])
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
            yield _fault(own, other)


def _fault(own: _Claim, other: _Claim) -> Fault:
    advice = "give them patterns that exclude each other, or make them one watch"
    return Fault(
        ("watches", own.watch, "paths", str(own.folder.number)),
        f"the watch {label(other.watch)!r} could match the same files, and "
        f"{label(own.watch if own.takes else other.watch)!r} moves or deletes them; {advice}",
    )
