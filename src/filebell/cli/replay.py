"""`filebell replay`."""

import click

from filebell.cli.shared import say_due
from filebell.config.home import home


@click.command("replay")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
def command(ids: tuple[str, ...]) -> None:
    """Run the actions of finished events again.

    Each keeps its id and gets a higher attempt. Its path is where the file is now, in the
    archive if it was moved, and the file stays there.
    """
    from filebell.operations.lookup import open_ledger
    from filebell.operations.redo import replay

    with open_ledger(home()) as ledger:
        say_due(ledger.write(replay, ids))
