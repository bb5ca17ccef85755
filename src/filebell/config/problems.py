"""Collects what is wrong with a config file, so that one run shows all of it."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from filebell.errors import UsageError


class Place(NamedTuple):
    line: int
    keys: tuple[str, ...] = ()


class BadDefinition(UsageError):
    def __init__(self, messages: Sequence[str]) -> None:
        super().__init__(" ".join(messages))
        self.messages = messages


class Problems:
    """No message quotes a value: one slip of the indentation puts a password in any of them."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._found: set[tuple[Place, str]] = set()

    def __len__(self) -> int:
        return len(self._found)

    def add(self, place: Place, message: str) -> None:
        self._found.add((place, message if message.endswith("?") else message + "."))

    def error(self) -> BadDefinition:
        return BadDefinition(
            [
                ": ".join(filter(None, [f"{self._file}:{line}", ".".join(keys), message]))
                for (line, keys), message in sorted(self._found)
            ]
        )


def suggest(typed: str, choices: Iterable[str]) -> str:
    by_lower = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(typed[:200].lower(), by_lower, n=1):
        return f"did you mean {by_lower[close[0]]!r}?"
    return f"choose from {', '.join(by_lower.values())}"
