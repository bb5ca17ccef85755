"""What the commands that read the history have in common."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import click

from filebell.config.home import home
from filebell.errors import FilebellError
from filebell.text import count, inert, valid_unicode


def complete_watch(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from filebell.operations.lookup import find_watches, open_ledger

    with suppress(FilebellError), open_ledger(home()) as ledger:
        return [w.name for w in ledger.read(find_watches) if w.name.startswith(typed)]
    return []


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
watch_option = click.option(
    "--watch", "watches", multiple=True, metavar="NAME", shell_complete=complete_watch,
    help="Only this watch.",
)  # fmt: skip


def say(message: str) -> None:
    click.echo(inert(message), err=True)


def print_json(objects: Iterable[dict[str, Any]]) -> None:
    from filebell.actions.payload import encode

    for fields in objects:
        sys.stdout.buffer.write(encode(_valid(fields)))


def _valid(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _valid(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_valid(item) for item in value]
    return valid_unicode(value) if isinstance(value, str) else value


def table(heads: Sequence[str], rows: Sequence[Sequence[str | int]]) -> list[str]:
    """The heading and a line a row, with numbers aligned to the right."""
    cells = [[f"{c:,}" if isinstance(c, int) else inert(c) for c in row] for row in [heads, *rows]]
    widths = [min(40, max(map(len, column))) for column in zip(*cells, strict=True)]
    right = [isinstance(cell, int) for cell in rows[0]]
    return [
        "  ".join(
            cell.rjust(width) if number else cell.ljust(width)
            for cell, width, number in zip(line, widths, right, strict=True)
        ).rstrip()
        for line in cells
    ]


def say_due(counts: dict[tuple[int, str], int]) -> None:
    from filebell.operations.lookup import open_ledger
    from filebell.operations.status import running_ids

    with open_ledger(home()) as ledger:
        running = ledger.read(running_ids, home())
    for (watch_id, name), events in counts.items():
        later = "" if watch_id in running else ", for when the watch next starts"
        say(f"{name}: {count(events, 'event')} queued again{later}")
