"""Help that lists a command's options under headings."""

from collections.abc import Sequence
from typing import Any

import click

Sections = dict[str, Sequence[click.Option]]


def option(name: str, metavar: str | None, text: str, **settings: Any) -> click.Option:
    """An option that takes a value, or without a `metavar`, a flag."""
    if metavar is None:
        return click.Option([*name.split()], is_flag=True, help=text, **settings)
    if metavar == "DIR":
        settings["shell_complete"] = click.Path(file_okay=False).shell_complete
    if metavar == "FILE":
        settings["shell_complete"] = click.Path().shell_complete
    return click.Option([*name.split()], metavar=metavar, help=text, **settings)


class SectionedCommand(click.Command):
    def __init__(self, *args: Any, sections: Sections, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.sections = sections
        self.params += [option for options in sections.values() for option in options]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, options in self.sections.items():
            with formatter.section(title):
                records = (option.get_help_record(ctx) for option in options)
                formatter.write_dl([record for record in records if record])
