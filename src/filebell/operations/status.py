"""The health and backlog of each watch."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filebell import text
from filebell.engine.locks import RunFiles
from filebell.engine.report import Report, RootReport
from filebell.ledger import history, states
from filebell.ledger.query import Transaction
from filebell.ledger.watches import StoredWatch
from filebell.operations import story
from filebell.operations.lookup import find_watches

_SILENT_FOR = 15.0
_EXAMPLES = 3


@dataclass(frozen=True)
class Status:
    name: str
    state: str  # running, stopped, unavailable or stalled
    healthy: bool
    pid: int | None
    sources: list[str]
    waiting: int  # Files that were not ready when last seen.
    due: int
    running: int
    failed: int
    done: int
    last_scan: str | None
    last_done: str | None
    problems: list[str]
    notes: list[str]


def is_running(home: Path, watch_id: int) -> bool:
    return RunFiles(home, watch_id).last_beat() is not None


def why_stalled(home: Path, watch_id: int) -> str | None:
    run_files = RunFiles(home, watch_id)
    if (beat := run_files.last_beat()) is None:
        return None
    if note := run_files.read_note():
        return note
    silent = time.time() - beat > _SILENT_FOR
    return f"no sign of life since {text.moment(beat)}; is it paused?" if silent else None


def statuses(tx: Transaction, home: Path, names: Sequence[str] = ()) -> list[Status]:
    done = history.count_done(tx)
    return [_status(tx, home, w, *done.get(w.id, (0, 0))) for w in find_watches(tx, names)]


def _status(tx: Transaction, home: Path, watch: StoredWatch, done: int, last: int) -> Status:
    running = is_running(home, watch.id)
    report = Report.decode(watch.report) if watch.report else Report(0, 0)
    prefixes = {root.id: root.prefix for root in watch.roots if root.active}
    counts = history.count_open(tx, watch.id)
    problems = [line for root in report.roots for line in _root_problems(root, prefixes)]
    state = "running" if running else "stopped"
    if running and any(root.problem for root in report.roots):
        state = "unavailable"
    if stall := why_stalled(home, watch.id):
        state = "stalled"
        problems.append(stall)
    if running and report.earlier_commands:
        problems.append("waiting for a command of the last run to end")
    failed = counts[states.FAILED] + counts[states.PARKING]
    problems += _event_problems(tx, watch, running, failed)
    active = counts[states.RUNNING]
    scans = [root.last_listing for root in report.roots if root.last_listing]
    return Status(
        watch.name,
        state,
        healthy=not problems,
        pid=(report.pid or None) if running else None,
        sources=[prefix.rstrip("/") or "/" for prefix in prefixes.values()],
        waiting=sum(root.waiting for root in report.roots),
        due=counts[states.DUE] + counts[states.MOVING] + (0 if running else active),
        running=active if running else 0,
        failed=failed,
        done=done,
        last_scan=text.iso_time(int(min(scans) * 1000)) if scans else None,
        last_done=text.iso_time(last) if last else None,
        problems=problems,
        notes=list(dict.fromkeys(n for root in report.roots for n in _root_notes(root, watch))),
    )


def _root_problems(root: RootReport, prefixes: dict[int, str]) -> list[str]:
    problems = []
    if root.problem:
        last = text.moment(root.last_listing) if root.last_listing else "never in this run"
        problems.append(f"{root.problem} Last good scan: {last}.")
    for path, cause in list(root.unreadable.items())[:_EXAMPLES]:
        problems.append(f"cannot read {prefixes.get(root.root_id, '')}{path}: {cause}")
    if len(root.unreadable) > _EXAMPLES:
        problems.append(f"cannot read {len(root.unreadable) - _EXAMPLES} more")
    return problems


def _root_notes(root: RootReport, watch: StoredWatch) -> list[str]:
    mismatches = [file.words for file in root.files.values() if file.reason == "mismatch"]
    notes = mismatches[:_EXAMPLES]
    if root.why_polled and watch.definition:
        every = f"polled every {text.duration(watch.definition.interval)}"
        notes.append(every if watch.definition.poll else f"{every}: {root.why_polled}")
    if root.unknown_writers:
        notes.append(
            "for some files, such as other users', it is unknown whether a writer has them open;"
            " notifications and the settle time decide. CAP_LEASE makes the check exact."
        )
    return notes


def _event_problems(tx: Transaction, watch: StoredWatch, running: bool, failed: int) -> list[str]:
    def latest(*wanted: str, troubled: bool = False) -> list[str]:
        chosen = history.Filter(watch_ids=[watch.id], states=wanted, troubled=troubled)
        found = history.latest(tx, chosen, _EXAMPLES)
        return [f"{event.relpath}: {story.tell(event, running, lines=1)}" for event in found]

    problems = latest(states.FAILED, states.PARKING)
    if failed > _EXAMPLES:
        problems.append(f"{failed - _EXAMPLES:,} more failed; see filebell log --state failed")
    return problems + latest(states.DUE, states.MOVING, troubled=True)
