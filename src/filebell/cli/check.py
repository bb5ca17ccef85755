"""`filebell check`."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from filebell.cli.sections import SectionedCommand, option
from filebell.cli.shared import print_json, say
from filebell.cli.watch_options import SIGNING_IN
from filebell.text import count, inert

if TYPE_CHECKING:
    from filebell.operations.check import Finding


@click.command(
    "check",
    cls=SectionedCommand,
    sections={
        "Options": [
            option("--offline", None, "Validate, and try nothing."),
            option("--json", None, "Print one JSON object a line."),
        ],
        "Signing in to a server": SIGNING_IN,
    },
    short_help="Validate the config file, and try each connection and folder.",
    epilog="""\b
Examples:
  filebell check -c /etc/filebell.yaml
  filebell check sftp://ingest@files.acme.example/outbound --key-file ~/.ssh/acme""",
)
@click.argument(
    "sources", nargs=-1, metavar="[SOURCE]...",
    shell_complete=click.Path(file_okay=False).shell_complete,
)  # fmt: skip
def command(sources: tuple[str, ...], offline: bool, json: bool, **options: Any) -> int:
    """Validates the config file, signs in to each of its connections, lists each of its
    folders and each SOURCE, and looks for each program. Changes nothing.

    Exits 0 if all is well, 2 for a bad definition, and 1 if anything cannot be reached.
    """
    from filebell.config.catalogue import NOUNS, Catalogue
    from filebell.config.home import home
    from filebell.engine.loop import run
    from filebell.operations.check import check
    from filebell.operations.check_plan import find_config, plan, validate

    config = find_config(sources, options)
    catalogue = validate(config, home()) if config else Catalogue()
    targets = plan(catalogue, sources, options)
    if config:
        sizes = Counter(section for section, _ in config.documents)
        parts = [f"{n:,} {NOUNS[section] if n == 1 else section}" for section, n in sizes.items()]
        say(f"{config.path} is valid: {', '.join(parts) or 'it defines nothing'}")
    return 0 if offline or run(check(targets, _print_json if json else _print_line)) else 1


def _print_json(finding: "Finding") -> None:
    print_json([asdict(finding)])


def _print_line(finding: "Finding") -> None:
    name = finding.connection if finding.kind == "connection" else finding.watch or finding.action
    noun = "watch " if finding.watch else "action " if finding.action else ""
    whose = f" ({noun}{name})" if name else ""
    words = f"{finding.kind:10}  {finding.location}{whose}"
    if finding.problem:
        words += f": {finding.problem}. {finding.hint or ''}".rstrip()
    elif finding.files is not None:
        words += f": {count(finding.files, 'file')}"
    verdict = click.style("ok    ", fg="green") if finding.ok else click.style("FAILED", fg="red")
    click.echo(f"{verdict}  {inert(words)}")
