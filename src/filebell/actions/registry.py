"""Makes the action of a definition. Other packages add kinds under `filebell.actions`."""

from collections.abc import Callable
from importlib import import_module
from importlib.metadata import entry_points

from filebell.actions.base import Action
from filebell.actions.supplies import Supplies, Use
from filebell.config.actions import ActionDefinition

Make = Callable[[ActionDefinition, Supplies, Use], Action]

# Each module has a `make`. A workflow is not among them: the service starts those.
_BUILT_IN = {
    "command": "command",
    "shell": "command",
    "copy": "copy",
    "http": "webhook",
    "kafka": "kafka",
    "python": "function",
    "email": "mail",
}


def make_action(definition: ActionDefinition, supplies: Supplies, use: Use) -> Action:
    """Connects to nothing. Raises `UsageError` if the action could not work on this machine."""
    if module := _BUILT_IN.get(definition.kind):
        make: Make = import_module(f"filebell.actions.{module}").make
    else:
        make = entry_points(group="filebell.actions")[definition.kind].load()
    action: Action = make(definition, supplies, use)
    return action
