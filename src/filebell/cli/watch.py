"""`filebell watch`."""

from typing import Any

import click

from filebell.cli.sections import SectionedCommand
from filebell.cli.watch_options import SECTIONS

_COMMAND = "filebell.command"


class _WatchCommand(SectionedCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click would take what follows `--` for more sources."""
        if "--" in args:
            cut = args.index("--")
            args, ctx.meta[_COMMAND] = args[:cut], args[cut + 1 :]
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["SOURCE... [OPTIONS] [-- COMMAND ARG...]"]


@click.command(
    "watch",
    cls=_WatchCommand,
    sections=SECTIONS,
    short_help="Run a command, or print a line of JSON, for each complete file.",
    epilog="""\b
Examples:
  filebell watch inbox --match '*.csv' --move-to done -- ./load.py {path}
  filebell watch inbox --marker '{name}.done' --once -- sh -c 'gzip -k "$FILEBELL_PATH"'
  filebell watch inbox --recursive --events created,deleted | jq -r .path""",
)
@click.argument(
    "sources", nargs=-1, required=True, metavar="SOURCE...",
    shell_complete=click.Path(file_okay=False).shell_complete,
)  # fmt: skip
@click.pass_context
def command(context: click.Context, /, sources: tuple[str, ...], **options: Any) -> int:
    """Runs COMMAND once for each complete file in the SOURCE folders. With no command, prints one
    JSON object a line.

    COMMAND runs with no shell. {path} {relpath} {name} {stem} {size} {event} {id} {watch} and
    {local} are filled in, and the same values are in FILEBELL_PATH, FILEBELL_ID and so on.
    """
    from filebell.cli.watching import watch

    options["default_ignore"] = not options.pop("no_default_ignore")
    return watch(sources, options, context.meta.get(_COMMAND))
