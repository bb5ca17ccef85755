"""`filebell disable`."""

import click

from filebell.cli.enable import names_argument, switch, workflow_option


@click.command("disable")
@names_argument
@workflow_option
def command(names: tuple[str, ...], workflow: bool) -> None:
    """Switch watches or workflows off.

    This holds through restarts and reloads, until `enabled` is changed in the definition.
    """
    switch(names, workflow, on=False)
