"""`filebell schema`."""

import json

import click


@click.command("schema")
def command() -> None:
    """Print the config file's JSON Schema, for editors."""
    from filebell.config.schema import file_schema

    click.echo(json.dumps(file_schema(), indent=2))
