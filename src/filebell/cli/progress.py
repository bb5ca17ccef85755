"""The line on a terminal that shows files settling, and progress through a backlog."""

import asyncio
from itertools import islice

from filebell import text
from filebell.cli.terminal import Terminal
from filebell.detect.readiness import describe
from filebell.engine.runner import Runner
from filebell.ledger import history, states

_REDRAW = 0.25


async def show_progress(runner: Runner, terminal: Terminal) -> None:
    shift, clock = runner.shift, runner.shift.clock
    handled_before = 0
    while True:
        counts = await shift.books.read(history.count_open, shift.watch_id)
        parts = []
        if queued := counts[states.DUE] + counts[states.RUNNING]:
            done = shift.handled - handled_before
            parts.append(f"{done:,} of {done + queued:,} handled")
        else:
            handled_before = shift.handled
        for root_id, root in shift.roots.items():
            rules = runner.detectors[root_id].tracker.examiner.rules
            for file in islice(root.agenda.files.values(), 1):
                others = len(root.agenda.files) - 1
                verdict = describe(file, rules, clock.now(), clock.wall())
                more = f" (and {text.count(others, 'more file')})" if others else ""
                parts.append(f"{file.path}: {verdict}{more}")
        terminal.draw("; ".join(parts))
        await asyncio.sleep(_REDRAW if queued < 50_000 else 4 * _REDRAW)
