"""`filebell completion`."""

import click
from click.shell_completion import get_completion_class


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell.

    \b
    bash, in ~/.bashrc:  eval "$(filebell completion bash)"
    zsh, in ~/.zshrc:    eval "$(filebell completion zsh)"
    fish, once:          filebell completion fish > ~/.config/fish/completions/filebell.fish
    """
    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(
        completer(context.find_root().command, {}, "filebell", "_FILEBELL_COMPLETE").source()
    )
