"""Finds the history that a watch continues, and refuses to guess where that is unclear."""

import posixpath
import shlex
from collections.abc import Sequence
from itertools import count

from filebell.config.definitions import Watch
from filebell.engine.books import Books
from filebell.errors import UsageError
from filebell.ledger import files, watches
from filebell.ledger.query import Transaction
from filebell.ledger.watches import StoredRoot, StoredWatch
from filebell.sources.base import Source
from filebell.text import inert


def find_root(stored: StoredWatch, source: Source) -> StoredRoot | None:
    key = source.resolve()
    by_key = (root for root in stored.roots if root.key == key)
    by_spelling = (root for root in stored.roots if root.prefix == source.prefix)
    return next(by_key, None) or next(by_spelling, None)


def find_or_add(
    tx: Transaction, name: str | None, sources: Sequence[Source], now: float
) -> tuple[StoredWatch, str]:
    """The watch, with a root for each source, and a name that no watch has."""
    known = watches.read_all(tx)
    plain = (
        inert(posixpath.basename(sources[0].prefix.removesuffix("/~/").rstrip("/")))[:120] or "root"
    )

    def shared_roots(stored: StoredWatch) -> int:
        return sum(find_root(stored, source) is not None for source in sources)

    if name is None:
        unnamed = [w for w in known if (not w.named or w.name == plain) and shared_roots(w)]
        stored = max(unnamed, key=lambda w: (shared_roots(w), -len(w.roots)), default=None)
    else:
        stored = next((w for w in known if w.name == name), None)
    watch_id = stored.id if stored else watches.add(tx, name or _free(plain, known), bool(name))
    for source in sources:
        if not stored or not find_root(stored, source):
            watches.add_root(tx, watch_id, source.resolve(), source.prefix, now)
    known = watches.read_all(tx)
    stored = next(w for w in known if w.id == watch_id)
    return stored, _free(stored.name, known)


def _free(name: str, known: Sequence[StoredWatch]) -> str:
    taken = {watch.name for watch in known}
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(candidate for candidate in names if candidate not in taken)


def already_running(stored: StoredWatch, free_name: str) -> UsageError:
    return UsageError(
        f"the watch {stored.name!r} is already running",
        f"Stop it to go on with its history (--name {shlex.quote(stored.name)}), or add"
        f" --name {shlex.quote(free_name)} for a second watch that handles every file anew.",
    )


async def refuse_changed_command(
    books: Books, stored: StoredWatch, free_name: str, watch: Watch, sources: Sequence[Source]
) -> None:
    before = stored.definition.command if stored.definition else watch.command
    if watch.name is not None or before == watch.command:
        return
    for source in sources:
        root = find_root(stored, source)
        if root and (path := await _handled_file_in_place(books, root, source)):
            raise UsageError(
                f"the watch {stored.name!r} had {_spell(before)}, and files that it handled are"
                f" still there, such as {path}",
                f"Add --name {shlex.quote(stored.name)} to go on without them, or"
                f" --name {shlex.quote(free_name)} to handle every file anew.",
            )


async def _handled_file_in_place(books: Books, root: StoredRoot, source: Source) -> str | None:
    after = ""
    while paths := await books.read(files.handled, root.id, after):
        for path in paths:
            try:
                if await source.exists(path.rstrip("/")):
                    return path
            except OSError:
                return path
        after = paths[-1]
    return None


def _spell(command: Sequence[str]) -> str:
    return f"another command ({shlex.join(command)})" if command else "no command"
