"""`filebell import`."""

import gc
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from filebell.text import inert

if TYPE_CHECKING:
    from filebell.importers.drafts import Imported
    from filebell.importers.settings import Settings


@click.group("import", short_help="Turn Control-M or PowerCenter exports into a config file.")
def command() -> None:
    """Prints the definitions as YAML, and lists on stderr whatever did not come along. A workflow
    that would behave differently is written with `enabled: false`."""


def _shared(function: Callable[..., None]) -> Callable[..., None]:
    for decorate in (
        click.option("--timezone", metavar="ZONE", help="That of the old server's clock."),
        click.option(
            "--path", "paths", multiple=True, metavar="OLD=NEW",
            help="Where a folder that is waited on is now.",
        ),
        click.option(
            "--set", "values", multiple=True, metavar="NAME=VALUE", help="The value of a variable."
        ),
        click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path()),
    ):  # fmt: skip
        function = decorate(function)
    return function


@command.command(
    epilog="""\b
Example:
  filebell import controlm jobs.json --run-as batch=etl > filebell.yaml"""
)
@_shared
@click.option(
    "--run-as", multiple=True, metavar="ACCOUNT=WORKER",
    help="The worker for an account's jobs. ACCOUNT@HOST is for one host.",
)  # fmt: skip
@click.option(
    "--new-day", default="07:00", metavar="HH:MM", show_default=True,
    help="When the order date turns over.",
)  # fmt: skip
def controlm(run_as: tuple[str, ...], new_day: str, **options: Any) -> None:
    """Imports Automation API JSON and XML exports."""
    from filebell.config import parsers
    from filebell.importers import settings
    from filebell.importers.controlm import convert
    from filebell.importers.controlm.when import minutes

    times = parsers.parse({"new_day": new_day}, new_day=minutes)
    _run(convert, workers=settings.workers(run_as), **times, **options)


@command.command(
    epilog="""\b
Example:
  filebell import powercenter wf_sales.xml --set PMRootDir=/opt/infa > filebell.yaml"""
)
@_shared
@click.option(
    "--parameter-file", "parameter_files", multiple=True, metavar="FILE", type=click.Path(),
    help="A PowerCenter parameter file, for the values of $PM and $$ variables.",
)  # fmt: skip
def powercenter(**options: Any) -> None:
    """Imports XML exports of workflows."""
    from filebell.importers.powercenter import convert

    _run(convert, **options)


def _run(
    convert: "Callable[[Sequence[str], Settings], Imported]",
    files: tuple[str, ...],
    values: tuple[str, ...],
    paths: tuple[str, ...],
    timezone: str | None,
    **options: Any,
) -> None:
    from filebell.config import parsers
    from filebell.importers import document
    from filebell.importers.settings import Settings, pairs

    settings = Settings(
        values=pairs("--set", "NAME=VALUE", values),
        paths=pairs("--path", "OLD=NEW", paths),
        **parsers.parse({"timezone": timezone}, timezone=parsers.timezone),
        **options,
    )
    gc.disable()  # All that is made stays in use, so collecting would only cost time.
    imported = convert(files, settings)
    sys.stdout.buffer.write(document.write(imported).encode())
    sys.stdout.flush()
    click.echo("\n".join(map(inert, document.report(imported))), err=True)
