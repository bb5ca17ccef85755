"""Why a file has or has not fired, and what happens next."""

import os
from dataclasses import dataclass

from filebell.clock import Clock
from filebell.config.definitions import Watch
from filebell.detect.readiness import Rules, Sighting, Waiting, describe
from filebell.engine.examiner import Examiner
from filebell.engine.report import Report, RootReport
from filebell.engine.views import Files, make_view
from filebell.errors import Unavailable, cause
from filebell.ledger import files, history, outbox
from filebell.ledger.files import Record
from filebell.ledger.history import PastEvent
from filebell.ledger.store import Ledger
from filebell.ledger.watches import StoredRoot, StoredWatch
from filebell.model import CLOSED, UNWITNESSED, Entry
from filebell.operations import story
from filebell.operations.lookup import find_watches
from filebell.operations.status import is_running
from filebell.sources import Sources


@dataclass(frozen=True)
class Explanation:
    watch: str
    path: str
    answer: str
    event_id: str | None = None


async def explain(ledger: Ledger, path: str, watch_names: list[str]) -> list[Explanation]:
    """One explanation from each watch that the path concerns."""
    watches = ledger.read(find_watches, watch_names)
    absolute = os.path.abspath(os.path.expanduser(path))
    folder, name = os.path.split(absolute)
    spellings = absolute, os.path.join(os.path.realpath(folder), name), os.path.realpath(absolute)
    found = []
    for watch in watches:
        for root in (root for root in watch.roots if root.active):
            relpath = _below(root, spellings)
            if relpath is not None:
                found.append(await _Case(ledger, watch, root).explain(relpath))
    if not found or not any(explanation.event_id for explanation in found):
        moved = ledger.read(history.latest, history.Filter(location=absolute))
        for event in moved:
            running = is_running(ledger.home, event.origin.watch_id)
            return [Explanation(event.origin.watch, absolute, story.tell(event, running), event.id)]
    if not found and "/" not in path and not os.path.lexists(absolute):
        # A bare name is looked for in each watched folder.
        cases = [_Case(ledger, w, root) for w in watches for root in w.roots if root.active]
        found = [await case.explain(path) for case in cases if await case.knows(path)]
    return found


def _below(root: StoredRoot, spellings: tuple[str, ...]) -> str | None:
    for spelling in spellings:
        for folder in (root.prefix, root.key.rstrip("/") + "/"):
            if (spelling + "/").startswith(folder):
                return spelling[len(folder) :]
    return None


class _Case:
    def __init__(self, ledger: Ledger, watch: StoredWatch, root: StoredRoot) -> None:
        assert watch.definition is not None
        self._ledger, self._watch, self._root = ledger, watch, root
        self._definition: Watch = watch.definition
        self._running = is_running(ledger.home, watch.id)
        self._source = Sources().open(root.prefix.rstrip("/") or "/")
        reports = Report.decode(watch.report).roots if watch.report and self._running else []
        self._report: RootReport | None = next((r for r in reports if r.root_id == root.id), None)

    def _view(self) -> Files:
        definition = self._definition
        spellings = self._root.prefix.rstrip("/"), self._root.key
        paths = [path for path in definition.paths if path.source.rstrip("/") in spellings]
        own = [*definition.destinations, str(self._ledger.home)]
        selection = (paths or definition.paths)[0].selection
        return make_view(self._source, selection, definition.readiness, own)

    def _last_event(self, path: str) -> PastEvent | None:
        wanted = history.Filter(file=(self._root.id, path))
        return next(iter(self._ledger.read(history.latest, wanted)), None)

    async def knows(self, path: str) -> bool:
        return bool(self._last_event(path) or await self._source.exists(path))

    async def explain(self, relpath: str) -> Explanation:
        try:
            answer, event = await self._answer(relpath)
        finally:
            self._source.close()
        path = (self._root.prefix + relpath).rstrip("/")
        return Explanation(self._watch.name, path, answer, event.id if event else None)

    async def _answer(self, relpath: str) -> tuple[str, PastEvent | None]:
        try:
            volume = await self._source.check()
            if change := self._source.volume_change(self._root.volume or volume, volume):
                raise Unavailable(f"it is not on its mount: {change}")
        except Unavailable as error:
            event = self._last_event(relpath)
            before = f" Before that: {story.tell(event, self._running)}" if event else ""
            return f"the watched folder is unavailable: {error}{before}", event
        if not relpath:
            return (
                "this is the watched folder itself; name a file in it, or see filebell status",
                None,
            )
        view = self._view()
        is_folder = os.path.isdir(self._root.prefix + relpath) and not self._is_link(relpath)
        if reason := view.selector.why_not(relpath + "/" * is_folder):
            return reason, None
        path, part_of = relpath, ""
        if view.has_units and ("/" in relpath or is_folder or self._last_event(relpath + "/")):
            path = relpath.partition("/")[0] + "/"
            part_of = f"as part of the folder {path}: " if "/" in relpath else ""
        elif is_folder:
            return "a folder: the files in it fire one by one, unless --unit folder is given", None
        answer, event = await self._judge(view, path, is_folder)
        return part_of + answer, event

    def _is_link(self, relpath: str) -> bool:
        return os.path.islink(self._root.prefix + relpath)

    async def _judge(self, view: Files, path: str, is_folder: bool) -> tuple[str, PastEvent | None]:
        [look] = await view.probe([path])
        event = self._last_event(path)
        told = story.tell(event, self._running) if event else ""
        if isinstance(look, OSError):
            return f"cannot be read: {cause(look)}", event
        if look is None:
            if is_folder:
                return "the folder holds no file that the watch takes, so it waits", event
            if await self._source.exists(path.rstrip("/")):
                return "not a regular file; links, pipes and devices never fire", None
            if event:
                return (
                    f"deleted; that event was {told}" if event.kind == "deleted" else told
                ), event
            return "no such file, and none of that name is in the history", None
        record = self._ledger.read(files.find, self._root.id, [path]).get(path)
        published = self._report.files.get(path) if self._report else None
        signs = published.signs if published else UNWITNESSED
        if (
            record
            and look.writer != "open"
            and view.same(record.version, record.fingerprint, look, signs)
        ):
            if event and event.number == record.event_id and event.kind != "deleted":
                return told, event
            return self._without_event(record), None
        answer = await self._readiness(view, look, record)
        return (f"{answer}. An earlier version: {told}" if event else answer), event

    def _without_event(self, record: Record) -> str:
        if record.event_id:
            return "handled earlier, and unchanged since"
        if self._definition.skip_existing and "modified" in self._definition.events:
            return "it was there at the first scan, and --skip-existing left it out"
        events = ",".join(self._definition.events)
        return f"recorded with no event, under --events {events} or an earlier --skip-existing"

    async def _readiness(self, view: Files, entry: Entry, record: Record | None) -> str:
        clock, traits = Clock(), self._source.traits
        polled = bool(self._report and self._report.why_polled) and traits.shows_partial_uploads
        rules = Rules.of(self._definition.readiness, traits.default_settle, polled)
        now, wall = clock.now(), clock.wall()
        file = Sighting(entry.path, now, CLOSED, entry, writer=entry.writer, polls=rules.polls)
        if traits.has_change_times:
            file.since = min(now, now - wall + entry.changed / 1e9)
        if published := self._report.files.get(entry.path) if self._report else None:
            file.signs, file.polls = published.signs, published.polls
            if entry.writer == "unknown":
                file.since = max(file.since, now - wall + published.since)
                file.writer = published.writer or "unknown"
        details = outbox.read_details(record.details) if record else None
        file.used_marker = details.marker if details else None
        if file.writer == "open":
            file.waiting = Waiting("open")
        else:
            examiner = Examiner(view, rules, clock, lambda _: None)
            await examiner.examine([file])
            if examiner.verifier and examiner.verifier.busy:
                await examiner.verifier.finish()
                await examiner.examine([file])
        if file.waiting:
            answer = describe(file, rules, now, wall)
            return answer if self._running else f"{answer}; the watch is not running"
        if not self._running:
            return "ready, but the watch is not running; it fires at the next start"
        if published and published.reason == "busy":
            return "ready, and waiting while an earlier version is handled"
        return "ready; it fires at the next poll" if polled else "ready, and about to fire"
