"""The `filebell` command. Each subcommand is a module, imported only when it is used."""

import gc
import os
import re
import sys
from importlib import import_module

import click

from filebell import __version__
from filebell.cli.store_option import offer_store
from filebell.errors import FilebellError, refuse_windows
from filebell.text import inert

_COMMANDS = (
    "watch",
    "serve",
    "wait",
    "ctmfw",
    "check",
    "test",
    "status",
    "log",
    "explain",
    "retry",
    "replay",
    "runs",
    "start",
    "raise",
    "cancel",
    "rerun",
    "import",
    "user",
    "token",
    "scan",
    "enable",
    "disable",
    "export",
    "schema",
    "copy-ledger",
    "completion",
)
# Where Python could not import a module of that name.
_MODULES = {"import": "import_definitions", "raise": "raise_", "copy-ledger": "copy_ledger"}
_WITHOUT_A_LEDGER = ("wait", "ctmfw", "completion", "import", "schema")

# A URL given where a name or a path belongs would be quoted whole.
_URL_PASSWORD, _MASK = re.compile(r"(\w:/+[^/:@\s]*):[^/\s]*@"), r"\1:***@"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"filebell.cli.{_MODULES.get(cmd_name, cmd_name)}")
        command: click.Command = module.command
        if cmd_name not in _WITHOUT_A_LEDGER:
            offer_store(command)
        return command


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Example:
  filebell watch inbox --match '*.csv' --move-to done -- ./load.py {path}

State is kept in FILEBELL_HOME, by default this user's state folder.""",
)
@click.version_option(__version__, "-V", "--version", message="filebell %(version)s")
def filebell() -> None:
    """Acts once on each complete file that arrives in a folder."""


def main() -> None:
    gc.set_threshold(50_000)  # Imports and backlogs make many objects and no garbage to find.
    try:
        refuse_windows()
        as_ctmfw = os.path.basename(sys.argv[0]) == "ctmfw"
        words = ["ctmfw", *sys.argv[1:]] if as_ctmfw else None
        code = filebell.main(words, prog_name="filebell", standalone_mode=False)
        if sys.stdout:
            sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        code = error.exit_code
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "filebell"
        code = _fail(f"{error.format_message()} See `{command} --help`.", error.exit_code)
    except FilebellError as error:
        for message in error.messages:
            code = _fail(message, error.exit_code)
    except click.Abort:
        code = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    gc.freeze()  # Or the exit would search all that was imported.
    sys.exit(code)


def _fail(message: str, code: int) -> int:
    click.echo(f"filebell: {inert(_URL_PASSWORD.sub(_MASK, message))}", err=True)
    return code
