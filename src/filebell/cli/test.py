"""`filebell test`."""

import click

from filebell.cli.shared import say
from filebell.config.actions import Run
from filebell.errors import FilebellError
from filebell.text import inert


@click.command(
    "test",
    short_help="Run an action once, with a sample event.",
    epilog="""\b
Examples:
  filebell test notify
  filebell test load samples/orders.csv -c /etc/filebell.yaml""",
)
@click.argument("action")
@click.argument("file", required=False, type=click.Path(readable=False))
@click.option(
    "-c", "--config", metavar="FILE", type=click.Path(readable=False),
    help="The config file. Default: FILEBELL_CONFIG, or filebell.yaml.",
)  # fmt: skip
def command(action: str, file: str | None, config: str | None) -> None:
    """Really runs ACTION, once, for a `created` event that is marked as a test. Its file is FILE,
    or else a small temporary one. A Kafka action only reaches its brokers.

    Records nothing. Exits 0 if the action succeeded, and 1 if not.
    """
    from filebell.cli.testing import try_named

    definition, outcome = try_named(action, file, config)
    if not isinstance(definition.settings, Run):  # A command's output has passed through.
        for line in outcome.output.splitlines():
            click.echo(inert(line.expandtabs()))
    if outcome.result != "done":
        hint = "In a watch, this counts as an outage, and events wait until it ends."
        problem = f"{action} failed with {outcome.problem.rstrip('.')}"
        raise FilebellError(problem, hint if outcome.result == "outage" else "")
    say(f"{action} succeeded")
