"""`filebell log`."""

import sys

import click

from filebell.cli.shared import json_option, print_json, say, table, watch_option
from filebell.config.home import home
from filebell.ledger.states import NEXT
from filebell.text import moment

_USUAL_LIMIT = 50


@click.command("log")
@watch_option
@click.option(
    "--state",
    "states",
    multiple=True,
    type=click.Choice(list(NEXT)),
    metavar="STATE",
    help=f"Only events in this state: {', '.join(NEXT)}.",
)
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(0, 10**12),
    metavar="N",
    help=f"Only the latest N; 0 for all. Default: {_USUAL_LIMIT} on a terminal, else all.",
)
@json_option
def command(
    watches: tuple[str, ...], states: tuple[str, ...], limit: int | None, as_json: bool
) -> None:
    """List events and what became of them, newest last."""
    from filebell.operations import journal
    from filebell.operations.lookup import has_ledger, open_ledger

    if limit is None and sys.stdout.isatty():
        limit = _USUAL_LIMIT
    pages = 0
    if watches or has_ledger(home()):
        with open_ledger(home()) as ledger:
            for page in journal.pages(ledger, watches, states, limit or None):
                if as_json:
                    print_json(line.to_dict() for line in page)
                else:
                    head, *lines = table(
                        ("DETECTED", "ID", "WATCH", "EVENT", "STATE", "FILE", "WHAT HAPPENED"),
                        [
                            (
                                moment(line.event.detected / 1000),
                                line.event.id,
                                line.event.origin.watch,
                                line.event.kind,
                                line.state,
                                line.event.relpath,
                                line.story,
                            )
                            for line in page
                        ],
                    )
                    if not pages:
                        click.secho(head, bold=True)
                    click.echo("\n".join(lines))
                pages += 1
    if not pages and not as_json:
        say("No events.")
