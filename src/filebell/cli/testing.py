"""Finds the action that `filebell test` names, and tries it until a signal."""

import asyncio
import os
import signal
from functools import partial

from filebell.actions.base import Outcome
from filebell.actions.outlet import Outlet
from filebell.actions.supplies import Supplies
from filebell.cli.terminal import fill_closed_streams
from filebell.config.actions import ActionDefinition
from filebell.config.catalogue import Catalogue
from filebell.config.file import DEFAULT, load_config, named_path
from filebell.config.home import home
from filebell.config.keyring import Keyring
from filebell.config.problems import suggest
from filebell.engine import loop
from filebell.errors import Interrupted, UsageError
from filebell.operations import definitions
from filebell.operations.lookup import has_ledger, open_ledger
from filebell.operations.trial import try_action
from filebell.sources import Sources


def try_named(name: str, file: str | None, config: str | None) -> tuple[ActionDefinition, Outcome]:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, no exit code could be read.
    fill_closed_streams()
    keyring = Keyring(home())
    site = _site(config, keyring)
    if why := site.broken.get(("actions", name)):
        raise UsageError(f"the action {name!r} cannot be used: {why}")
    if not (definition := site.actions.get(name)):
        advice = suggest(name, site.actions) if site.actions else "none is defined"
        raise UsageError(f"unknown action {name!r}; {advice}")
    supplies = Supplies(
        home=home(), keyring=keyring, sources=Sources(), stdout=Outlet(1), stderr=Outlet(2),
        secret_variables={*site.secret_variables},
    )  # fmt: skip
    return definition, loop.run(_try(definition, supplies, file))


def _site(config: str | None, keyring: Keyring) -> Catalogue:
    """What the service would run: the config file, beside what was defined in the console."""
    if not has_ledger(home()):
        return definitions.preview_file(None, keyring, load_config(config))
    with open_ledger(home()) as ledger:
        if named_path(config) or os.path.exists(DEFAULT):
            return ledger.read(definitions.preview_file, keyring, load_config(config))
        return ledger.read(definitions.load, keyring)


async def _try(definition: ActionDefinition, supplies: Supplies, file: str | None) -> Outcome:
    trying, signals = asyncio.create_task(try_action(definition, supplies, file)), []

    def stop(number: int) -> None:
        signals.append(number)
        trying.cancel()

    # A command has a session of its own, so Ctrl-C alone would leave it running.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        asyncio.get_running_loop().add_signal_handler(number, partial(stop, number))
    try:
        return await trying
    except asyncio.CancelledError:
        raise Interrupted(signals[0]) from None
    finally:
        await supplies.release()
        supplies.sources.close()
