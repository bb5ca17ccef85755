"""Collects what is wrong with definitions, so that one run shows all of it.

No message quotes a value: one slip of the indentation puts a password in any of them.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import islice

from filebell.errors import UsageError

Keys = tuple[str, ...]

HIDDEN = "(not shown)"
MOST_PROBLEMS = 1000
_MOST_LISTED, _MOST_COMPARED = 40, 300
_MAY_HOLD_A_SECRET = re.compile(r":\S|=")
_QUOTED = re.compile(r"""(--[\w-]+ |the pattern |, )?(?<!\w)('([^'\\]|\\.)*'|"([^"\\]|\\.)*")""")
_OPTION = re.compile(r"--([a-z][a-z-]*)")


@dataclass(frozen=True)
class Fault:
    keys: Keys
    problem: str
    entry: str | None = None  # The key below `keys` that is itself at fault.
    line: int | None = None  # Unless the keys tell.
    # Comparing is slow, so a suggestion is worked out only for a fault that is shown.
    typed: str | None = None
    choices: Collection[str] = field(default=(), compare=False, repr=False)

    @property
    def message(self) -> str:
        advice = "" if self.typed is None else f"; {suggest(self.typed, self.choices)}"
        words = self.problem + advice
        return words if words.endswith("?") else words + "."


@dataclass(frozen=True)
class Problem:
    keys: Keys  # Such as ("watches", "orders", "paths", "1", "match").
    line: int | None
    message: str


class BadDefinition(UsageError):
    def __init__(self, messages: Sequence[str], problems: Sequence[Problem] = ()) -> None:
        super().__init__(" ".join(messages))
        self.messages, self.problems = messages, problems


class Place:
    """Somewhere in a definition. `with place:` makes a fault there of a `UsageError`."""

    __slots__ = ("faults", "keys")

    def __init__(self, keys: Keys = (), faults: list[Fault] | None = None) -> None:
        self.keys, self.faults = keys, [] if faults is None else faults

    def __truediv__(self, key: str | int) -> "Place":
        return Place((*self.keys, str(key)), self.faults)

    def refuse(self, problem: str, entry: str | None = None) -> None:
        self.faults.append(Fault(self.keys, problem, entry))

    def unknown(
        self, noun: str, typed: str, choices: Collection[str], entry: str | None = None
    ) -> None:
        problem = f"unknown {noun} {label(typed)!r}"
        self.faults.append(Fault(self.keys, problem, entry, typed=typed, choices=choices))

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if isinstance(error, UsageError):
            self.refuse(_in_keys(error))
        return isinstance(error, UsageError)


def _in_keys(error: UsageError) -> str:
    """What an option's parser said, with keys for its options and without the value."""
    problem = _QUOTED.sub(lambda found: "" if found[1] == ", " else "this", error.problem)
    words = sentence(problem.removeprefix("this is "), error.hint)
    words = words.replace("--copy-to with --delete", "a copy action, and delete afterwards")
    words = words.replace("-- ./load.py {path}", '[./load.py, "{path}"]')
    return _OPTION.sub(lambda found: found[1].replace("-", "_"), words)


def sentence(problem: str, hint: str) -> str:
    return f"{problem}; {hint[0].lower()}{hint[1:].removesuffix('.')}" if hint else problem


def label(key: str) -> str:
    """A key or a name, as a message may show it."""
    is_safe = len(key) <= 128 and key.isprintable() and not _MAY_HOLD_A_SECRET.search(key)
    return key if is_safe else HIDDEN


def refusal(
    faults: Iterable[Fault], file: str = "", line_of: Callable[[Keys], int | None] = lambda _: None
) -> BadDefinition:
    found = []
    for fault in dict.fromkeys(faults):
        keys = fault.keys if fault.entry is None else (*fault.keys, fault.entry)
        found.append((fault.line or line_of(keys), keys, fault))
    found.sort(key=lambda item: item[0] or 0)
    messages, problems = [], []
    for line, keys, fault in found[:MOST_PROBLEMS]:
        problems.append(Problem(keys, line, message := fault.message))
        where = [f"{file}:{line}" if line else file, ".".join(map(label, fault.keys))]
        messages.append(": ".join(filter(None, [*where, message])))
    if len(found) > MOST_PROBLEMS:
        messages.append("and more, which will show once these are mended.")
    return BadDefinition(messages, problems)


def is_slip(typed: str, choices: Iterable[str]) -> bool:
    likely = [choice.lower() for choice in islice(choices, _MOST_COMPARED)]
    return bool(get_close_matches(typed.lower(), likely, n=1, cutoff=0.8))


def suggest(typed: str, choices: Collection[str]) -> str:
    typed, likely = typed[:200].lower(), iter(choices)
    if len(choices) > _MOST_COMPARED:
        start, end = typed[: len(typed) // 2], typed[len(typed) // 2 + 1 :]
        likely = (c for c in choices if c.lower().startswith(start) or c.lower().endswith(end))
    by_lower = {choice.lower(): choice for choice in islice(likely, _MOST_COMPARED)}
    if close := get_close_matches(typed, by_lower, n=1):
        return f"did you mean {label(by_lower[close[0]])!r}?"
    if len(choices) > _MOST_LISTED:
        return "check its spelling"
    return f"choose from {', '.join(map(label, choices))}" if choices else "none is defined"
