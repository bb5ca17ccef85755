"""Why a transaction could not be made for now."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from filebell.errors import FilebellError


class Busy(FilebellError):
    """Another process is writing. Nothing was changed."""


class Unwritable(FilebellError):
    """The ledger's disk is full or failing, or its server is out of reach. Nothing was changed."""


class InDoubt(Unwritable):
    """The one exception: the server was lost during a commit, and has not said how that ended.

    `settle()` asks it again. It returns the work's result once the work has been committed, just
    once, and raises as a write does until then.
    """

    def __init__(self, problem: str, hint: str, settle: Callable[[], Any]) -> None:
        super().__init__(problem, hint)
        self.settle = settle


@dataclass
class Outage:
    waiting: int = 0  # How many calls are waiting it out.
    said: set[str] = field(default_factory=set)  # What has been logged of it.
