"""`filebell scan`."""

import click

from filebell.cli.shared import complete_watch, say
from filebell.config.home import home


@click.command("scan")
@click.argument(
    "watches", nargs=-1, required=True, metavar="WATCH...", shell_complete=complete_watch
)
def command(watches: tuple[str, ...]) -> int:
    """Have running watches list their folders now, and not at the next poll.

    Exits 1 if one of them is not running.
    """
    from filebell.operations.lookup import open_ledger
    from filebell.operations.scan import scan
    from filebell.operations.status import running_ids

    with open_ledger(home()) as ledger:
        chosen, running = ledger.write(scan, watches), ledger.read(running_ids, home())
    for watch in chosen:
        say(f"{watch.name}: {'scanning' if watch.id in running else 'not running'}")
    return 0 if all(watch.id in running for watch in chosen) else 1
