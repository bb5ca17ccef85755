"""Which actions each kind of event goes through, in order."""

from collections.abc import Mapping, Sequence
from typing import Final

from filebell.actions.base import Action
from filebell.model import KINDS

NO_ACTION: Final = ""


class Routes:
    def __init__(self, by_kind: Mapping[str, Sequence[Action]]) -> None:
        self._keys = {kind: [action.key for action in route] for kind, route in by_kind.items()}
        self.actions = list({a.key: a for route in by_kind.values() for a in route}.values())
        followed = {key for keys in self._keys.values() for key in keys[:-1]}
        self.always_last = {action.key for action in self.actions} - followed
        self.in_company = {key for keys in self._keys.values() if len(keys) > 1 for key in keys}

    @classmethod
    def of(cls, actions: Sequence[Action]) -> "Routes":
        """Every file event goes through each of the actions that makes sense for it."""
        return cls({kind: [a for a in actions if kind in a.kinds] for kind in KINDS})

    def next_action(self, kind: str, succeeded: str = "") -> str:
        done = succeeded.split("\n")
        return next((key for key in self._keys.get(kind, ()) if key not in done), NO_ACTION)
