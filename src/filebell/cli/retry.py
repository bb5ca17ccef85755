"""`filebell retry`."""

import click

from filebell.cli.shared import say, say_due, watch_option
from filebell.config.home import home


@click.command("retry")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@watch_option
def command(ids: tuple[str, ...], watches: tuple[str, ...]) -> None:
    """Try failed events again: those named, or all.

    Each goes on from the action that failed, with its file wherever --failed-to put it.
    """
    from filebell.operations.lookup import open_ledger
    from filebell.operations.redo import retry

    with open_ledger(home()) as ledger:
        counts = ledger.write(retry, ids, watches)
    say_due(counts)
    if not counts:
        say("Nothing has failed.")
