"""Definitions in the making, each with its notes on what did not come along."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from filebell.importers.conditions import ALWAYS, Condition, Join, Outcome
from filebell.text import inert


class Place(NamedTuple):
    file: str
    line: int
    path: str  # Like folder/job.

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}" + (f": {self.path}" if self.path else "")

    def below(self, name: str, line: int) -> "Place":
        return Place(self.file, line, f"{self.path}/{name}" if self.path else name)


class Note(NamedTuple):
    place: Place
    text: str
    disables: bool


@dataclass(eq=False)
class Draft:
    name: str
    place: Place
    description: str = ""
    body: dict[str, Any] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    def remark(self, text: str) -> None:
        """Reports something that leaves what runs, and when, as it was."""
        self.notes.append(Note(self.place, text, disables=False))

    def differs(self, text: str) -> None:
        """Reports something that would change the behaviour, which disables the definition."""
        self.notes.append(Note(self.place, text, disables=True))

    @property
    def enabled(self) -> bool:
        return not any(note.disables for note in self.notes)


@dataclass(eq=False)
class Task(Draft):
    condition: Condition = ALWAYS
    needs: "dict[Task, Outcome]" = field(default_factory=dict)  # With `join`, from the condition.
    join: Join = "all"
    worker: str = ""
    allow_failure: bool = False
    parameters: dict[str, str] = field(default_factory=dict)  # Those that its shell text reads.
    is_stand_in: bool = False  # It fails, in place of what could not be imported.

    def give_up(self, reason: str) -> None:
        literal = inert(reason).replace("{", "(").replace("}", ")")  # Braces would be filled in.
        self.body, self.is_stand_in = {"fail": f"Not imported: {literal}"}, True
        self.differs(reason)


@dataclass(eq=False)
class Workflow(Draft):
    tasks: list[Task] = field(default_factory=list)
    events: dict[str, None] = field(default_factory=dict)
    day_starts: str = ""

    def add(self, name: str, place: Place, condition: Condition = ALWAYS) -> Task:
        """A task that does nothing, until it is given a body."""
        self.tasks.append(task := Task(name, place, body={"sleep": 0}, condition=condition))
        return task

    @property
    def enabled(self) -> bool:
        return super().enabled and all(task.enabled for task in self.tasks)


@dataclass(eq=False)
class Watch(Draft):
    starts: Workflow | None = None
    on_deletion: bool = False

    @property
    def enabled(self) -> bool:
        return super().enabled and (not self.starts or self.starts.enabled)


@dataclass
class Imported:
    workflows: list[Workflow] = field(default_factory=list)
    watches: list[Watch] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)  # On what belongs to no definition.

    def remark(self, place: Place, text: str) -> None:
        self.notes.append(Note(place, text, disables=False))
