"""Searches the history of events, and the central log."""

import fnmatch
import re
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filebell.ledger import browsing, log_browsing, name_index
from filebell.ledger.browsing import Sieve, Span
from filebell.ledger.log_browsing import LogSearch
from filebell.ledger.logbook import LogLine
from filebell.ledger.name_index import NameIndex, folded
from filebell.ledger.query import Transaction
from filebell.operations import paging
from filebell.operations.journal import Line, lines_of
from filebell.operations.paging import Page

_LARGEST_STEP = 4000


@dataclass(frozen=True, kw_only=True)
class Search:
    watches: Sequence[str] = ()
    states: Sequence[str] = ()
    kinds: Sequence[str] = ()
    since: float | None = None  # Of detection.
    until: float | None = None
    name: str = ""  # Any part of the relative path, or wildcards for all of it or of the name.
    newest_first: bool = True


def events(
    tx: Transaction,
    home: Path,
    search: Search,
    cursor: str | None = None,
    limit: int = paging.USUAL,
) -> Page[Line]:
    # An event's number is the microsecond at which it was recorded.
    above = 0 if search.since is None else round(search.since * 1e6) - 1
    below = browsing.ENDLESS if search.until is None else round(search.until * 1e6)
    span = Span(above, below, search.newest_first)
    span = span.past(paging.number_of(cursor)) if cursor else span
    watch_ids = [id_ for name in search.watches if (id_ := browsing.watch_id(tx, name))]
    if search.watches and not watch_ids:
        return Page([], None)
    sieve = Sieve(watch_ids, search.states, search.kinds)
    if name := search.name.strip():
        found = _named(tx, home, _Pattern(_relative(tx, name)), sieve, span, limit + 1)
    else:
        found = browsing.numbers(tx, sieve, span, limit + 1)
    lines = lines_of(tx, home, browsing.read(tx, found[:limit]))
    return Page(lines, str(found[limit - 1]) if len(found) > limit else None)


def _relative(tx: Transaction, name: str) -> str:
    """People paste a whole path. Of nested watched folders, the deepest leaves the least."""
    known = browsing.prefixes(tx) if "/" in name else []
    return min((name.removeprefix(prefix) for prefix in known), key=len, default=name)


class _Pattern:
    def __init__(self, typed: str) -> None:
        self._text = folded(typed)
        parts = re.split("[*?]", self._text)
        self.pieces = sorted({piece for part in parts for piece in name_index.trigrams(part)})
        wildcards = fnmatch.translate(self._text.replace("[", "[[]"))
        self._whole = re.compile(wildcards).match if len(parts) > 1 else None

    def telling_pieces(self, sample: list[str]) -> list[str]:
        """Pieces that most paths have would slow the index down, and rule out little."""
        paths = [folded(path) for path in sample[:20]]
        rare = [piece for piece in self.pieces if 2 * sum(piece in p for p in paths) <= len(paths)]
        return rare or self.pieces

    def matches(self, path: str) -> bool:
        if self._text in (path := folded(path)):
            return True
        path = path.rstrip("/")
        return bool(self._whole and (self._whole(path) or self._whole(path.rpartition("/")[2])))


def _named(
    tx: Transaction, home: Path, pattern: _Pattern, sieve: Sieve, span: Span, limit: int
) -> list[int]:
    if pattern.pieces:
        # A broken index only makes the search slow. Its keeper reports it and makes it anew.
        with suppress(sqlite3.DatabaseError, OSError), name_index.opened(tx, home) as index:
            return _leapfrog(tx, index, pattern, sieve, span, limit)
    return _leapfrog(tx, None, pattern, sieve, span, limit)


def _leapfrog(
    tx: Transaction,
    index: NameIndex | None,
    pattern: _Pattern,
    sieve: Sieve,
    span: Span,
    limit: int,
) -> list[int]:
    """Steps ahead by the sieve and by the name in turn, so that the rarer sets the pace."""
    found: list[int] = []
    step = limit

    def take(numbers: list[int]) -> list[str]:
        paths = browsing.paths(tx, numbers, sieve)
        found.extend(n for n in numbers if n in paths and pattern.matches(paths[n]))
        return [*paths.values()]

    while len(found) < limit:
        sample = take(numbers := browsing.numbers(tx, sieve, span, step))
        if len(numbers) < step:
            break
        span = span.past(numbers[-1])
        if index and numbers[-1] <= index.last and len(found) < limit:
            take(numbers := index.candidates(pattern.telling_pieces(sample), span, step))
            end = 0 if span.newest_first else index.last
            span = span.past(numbers[-1] if len(numbers) == step else end)
        step = min(2 * step, _LARGEST_STEP)
    return found[:limit]


def log(
    tx: Transaction, search: LogSearch, cursor: str | None = None, limit: int = paging.USUAL
) -> Page[tuple[int, LogLine]]:
    span = Span(newest_first=search.newest_first)
    span = span.past(paging.number_of(cursor)) if cursor else span
    found = log_browsing.read(tx, search, span, limit + 1)
    return Page(found[:limit], str(found[limit - 1][0]) if len(found) > limit else None)
