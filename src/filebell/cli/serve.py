"""`filebell serve`."""

import os
import signal
from typing import Any

import click

from filebell.cli.sections import SectionedCommand, option


@click.command(
    "serve",
    cls=SectionedCommand,
    sections={
        "What to run": [
            option(
                "-c --config",
                "FILE",
                "The definitions. Default: FILEBELL_CONFIG, or ./filebell.yaml.",
            ),
            option("--pool", "NAME", "Run the watches of this pool.", default="default"),
            option("--worker", "NAME", "Also run the work that is for this worker.", multiple=True),
        ],
        "The console and the API": [
            option("--listen", "ADDRESS", "Default: 127.0.0.1:8355.", default="127.0.0.1:8355"),
            option("--public-url", "URL", "Where others reach it. Signed links begin with this."),
            option("--tls-cert", "FILE", "Serve HTTPS with this certificate, in PEM form."),
            option("--tls-key", "FILE", "Its key, unless that is in the same file."),
        ],
        "Messages": [
            option(
                "--log-format",
                "text|json",
                "Default: text.",
                default="text",
                type=click.Choice(["text", "json"]),
            ),
            option("-v --verbose", None, "Also tell of each file."),
            option("-q --quiet", None, "Tell only of trouble."),
        ],
    },
    short_help="Run a site's watches and workflows, with the console and the API.",
    epilog="""\b
Examples:
  filebell serve -c /etc/filebell.yaml
  filebell serve --store postgresql://filebell@db/filebell --pool dmz --worker finance""",
)
def command(**options: Any) -> None:
    """Runs the watches and workflows of the config file, and those made in the console or the API.

    The file is applied again when it changes and on SIGHUP, all or nothing.
    """
    # Before the slow imports. Until the service takes the signals over, nothing has been begun.
    signal.signal(signal.SIGHUP, lambda *_: None)
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: os._exit(0))

    from filebell.cli.serving import serve

    serve(options)
