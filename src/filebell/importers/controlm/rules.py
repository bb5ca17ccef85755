"""Reads the objects inside a job: its events, and what it does when it ends."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from filebell.errors import UsageError
from filebell.importers.conditions import Outcome
from filebell.importers.controlm.fields import Fields, as_text, type_of

if TYPE_CHECKING:
    from filebell.importers.controlm.jobs import Job

# A job that is set to OK ends "ok" even if it failed. The others go by its exit code.
Ending = Outcome | Literal["ok"]

_OUTCOMES: dict[str, Ending] = {
    "OK": "ok",
    **dict.fromkeys(("0", "=0"), "succeeded"),
    **dict.fromkeys(("NOTOK", "!=0", ">0", ">=1"), "failed"),
    **dict.fromkeys(("ANY", "*"), "finished"),
}
_DATES = {
    "": "", "ODAT": "", "ORDERDATE": "", "****": "AnyDate", "$$$$": "AnyDate", "ANYDATE": "AnyDate",
    "STAT": "NoDate", "NODATE": "NoDate",
}  # fmt: skip
_ONLY_TELL = ("mail", "notify", "remedy", "output")


class Event(NamedTuple):
    name: str
    date: str = ""  # Empty for the run's own order date.

    def __str__(self) -> str:
        return f"{self.name} of {self.date}" if self.date else self.name


@dataclass
class Ties:
    waits: list[list[Event | str]] = field(default_factory=list)  # With OR and brackets.
    adds: list[tuple[Event, Ending]] = field(default_factory=list)
    deletes: list[Event] = field(default_factory=list)
    is_forgiven: bool = False
    asks_for_rerun: bool = False

    @property
    def awaited(self) -> list[Event]:
        return [event for tokens in self.waits for event in tokens if isinstance(event, Event)]

    @property
    def deleted_for_others(self) -> list[str]:
        own = {event.name for event in self.awaited}
        return [event.name for event in self.deletes if event.name not in own]


def read(job: "Job") -> None:
    for slot, (key, value) in list(job.fields.left.items()):
        if not (kind := type_of(value)):
            continue
        del job.fields.left[slot]
        fields = Fields(value)
        if kind == "waitforevents":
            job.ties.waits.append(_events(fields))
        elif kind == "addevents":
            job.ties.adds += [(e, "ok") for e in _events(fields) if isinstance(e, Event)]
        elif kind == "deleteevents":
            job.ties.deletes += [event for event in _events(fields) if isinstance(event, Event)]
        elif kind.split(":")[0] == "if":
            _read_if(job, fields, [*value.values(), *(item for _, item in value.repeats)])
        elif kind.startswith("notify"):
            job.remark(f"its alert {fields.text('Type')} is not sent")
        else:
            job.differs(f"{key} ({fields.text('Type')}) has no equivalent")


def _events(fields: Fields) -> list[Event | str]:
    items = fields.take("Events")
    return [_event(item) for item in (items if isinstance(items, list) else [items])]


def _event(item: Any) -> Event | str:
    if not isinstance(item, dict):
        word = as_text("an event", item).strip()
        return word.upper() if word.upper() in ("AND", "OR", "(", ")") else Event(word)
    fields = Fields(item)
    if not (name := fields.text("Event").strip()):
        raise UsageError("an event has no name")
    date = fields.text("Date").strip()
    return Event(name, _DATES.get(date.upper(), date))


def _read_if(job: "Job", fields: Fields, members: list[Any]) -> None:
    status = fields.text("CompletionStatus").replace(" ", "").upper()
    asked = f"the status {status}" if status else fields.text("Type")
    outcome = _OUTCOMES.get(status)
    actions = {type_of(item).removeprefix("action:") for item in members} - {""}
    if status in ("7", "=7") and _is_watcher(job) and actions - {"settonotok", *_ONLY_TELL}:
        outcome = "failed"
        job.remark("what it does at the time limit (code 7) is also done after an error")
    is_failure = outcome == "failed" or re.fullmatch(r"(?:=|>=?)?[1-9][0-9]*", status)
    for member in members:
        if not (action := type_of(member).removeprefix("action:")):
            continue
        named = Fields(member).text("Type")
        if action in _ONLY_TELL:
            job.remark(f"{named} on {asked} is not carried out")
        elif action == "settook" and outcome and not job.is_folder:
            job.ties.is_forgiven |= outcome not in ("ok", "succeeded")
        elif action == "event:add" and outcome and isinstance(event := _event(member), Event):
            job.ties.adds.append((event, outcome))
        elif action == "event:delete" and outcome and isinstance(event := _event(member), Event):
            job.ties.deletes.append(event)
        elif action == "rerun" and outcome == "failed" and "rerunlimit" in job.fields.left:
            job.ties.asks_for_rerun = True
        elif not (action == "settonotok" and is_failure):
            job.differs(f"{named} on {asked} has no equivalent")


def _is_watcher(job: "Job") -> bool:
    command = job.fields.left.get("command", ("", ""))[1]
    return job.type.lower().startswith("job:filewatcher") or "ctmfw" in str(command).lower()
