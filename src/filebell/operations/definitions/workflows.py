"""Builds a workflow from its body."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from filebell.config.actions import ActionDefinition, Run, Start
from filebell.config.catalogue import Document
from filebell.config.problems import Place
from filebell.config.shapes import Json, sound
from filebell.config.values import parse_duration
from filebell.config.workflows import Fail, Link, Raise, Sleep, Task, WaitEvent, WaitFile, Workflow
from filebell.operations.definitions.actions import build_action, check_command
from filebell.operations.definitions.graphs import check_graph
from filebell.operations.definitions.references import References, Site
from filebell.operations.definitions.waits import OF_A_RUN, build_wait, fields_in
from filebell.operations.definitions.watches import holidays_of

Work = ActionDefinition | WaitFile | WaitEvent | Raise | Sleep | Fail


def build_workflow(document: Document, place: Place, references: References) -> Workflow:
    body = sound(document.body)
    builder = _Builder(document, references)
    written = {name: task or {} for name, task in body.get("tasks", {}).items()}
    if "tasks" in body and not written:
        (place / "tasks").refuse("it has no task; add one")
    tasks = {
        name: builder.task(name, task, place / "tasks" / name) for name, task in written.items()
    }
    check_graph(written, tasks, builder.found_paths, place / "tasks")
    hours, minutes = body.get("day_starts", "0:00").split(":")
    as_written = ("timezone", "missed", "overlap", "parameters", "worker", "description")
    return Workflow(
        name=document.name,
        tasks=tasks,
        enabled=document.enabled,
        schedule=tuple(dict.fromkeys(body.get("schedule", ()))),
        holidays=holidays_of(body, document),
        day_starts=int(hours) * 3600 + int(minutes) * 60,
        preconditions=tuple(builder.preconditions(place / "precondition")),
        events=tuple(builder.events),
        on_failure=tuple(builder.alerts("on_failure", place)),
        on_skip=tuple(builder.alerts("on_skip", place)),
        **{key: body[key] for key in as_written if key in body},
    )


class _Builder:
    def __init__(self, document: Document, references: References) -> None:
        self._document, self._references = document, references
        self._parameters = {
            *(document.body.get("parameters") or ()),
            *references.ask(Site.given_to, document.name),
        }
        self.events = dict.fromkeys(filter(None, document.body.get("events") or ()))
        self.found_paths: dict[str, list[str]] = {}  # For each task, the X of each {X.path}.

    def preconditions(self, place: Place) -> Iterator[WaitFile]:
        for number, body in enumerate(self._document.body.get("precondition") or ()):
            if body:
                wait = self._wait(body, place / number)
                if self._waits_named(wait):
                    (place / number).refuse("no task has found a path yet; remove {TASK.path}")
                if body.get("enabled") is not False:
                    yield wait

    def alerts(self, key: str, place: Place) -> Iterator[ActionDefinition]:
        for name in dict.fromkeys(self._document.body.get(key) or ()):
            if action := self._references.action(name, place / key):
                if isinstance(action.settings, Start):  # Two could start each other for ever.
                    (place / key).refuse(f"{name} starts a workflow; make that a task instead")
                self._check_script(action, place / key)
                yield action

    def task(self, name: str, written: Json, place: Place) -> Task:
        body = sound(written)
        work = self._work(name, body, place) or Fail("")  # There is a fault, so it never runs.
        known = ["precondition"] if self._document.body.get("precondition") else []
        self.found_paths[name] = [wait for wait in self._waits_named(work) if wait not in known]
        if isinstance(work, ActionDefinition):
            self._check_script(work, place / ("action" if "action" in body else work.kind))
        needs = written.get("needs") or ()
        links: dict[str, Link] = (
            needs if isinstance(needs, dict) else dict.fromkeys(filter(None, needs), "succeeded")
        )
        as_written = ("join", "allow_failure", "worker", "description")
        return Task(
            name=name, work=work, needs=links, **{k: body[k] for k in as_written if k in body}
        )

    def _check_script(self, action: ActionDefinition, place: Place) -> None:
        """Again, if it holds placeholders that only a run fills in."""
        if isinstance(action.settings, Run):
            named = fields_in(action.settings.command)
            if more := [f for f in named if f in self._parameters or OF_A_RUN.fullmatch(f)]:
                check_command(action.settings, action.effort, more, place)

    def _work(self, name: str, body: Json, place: Place) -> Work | None:
        limit = {"timeout": body["timeout"]} if "timeout" in body else {}
        if "action" in body:
            return self._references.action(body["action"], place / "action")
        if "wait_file" in body:
            return self._wait(body["wait_file"] | limit, place / "wait_file")
        for key in body.keys() & {"raise", "wait_event"}:
            if body[key] not in self.events and self._document.body.get("events", ()) is not None:
                (place / key).unknown("event", body[key], self.events)
        if "raise" in body:
            return Raise(body["raise"])
        if "wait_event" in body:
            return WaitEvent(body["wait_event"], *map(parse_duration, limit.values()))
        if "sleep" in body:
            return Sleep(parse_duration(body["sleep"]))
        if "fail" in body:
            return Fail(body["fail"])
        if limit and not parse_duration(body["timeout"]):
            (place / "timeout").refuse("it cannot be 0; give a longer time, or leave the key out")
        document = self._document
        return build_action(
            f"{document.name}/{name}", body, document.folder, place, self._references
        )

    def _wait(self, body: Json, place: Place) -> WaitFile:
        enabled = self._document.enabled and body.get("enabled") is not False
        folder = self._document.folder
        return build_wait(body, folder, self._parameters, enabled, place, self._references)

    def _waits_named(self, work: Work) -> list[str]:
        values: list[Any] = []
        if isinstance(work, WaitFile):
            values = [work.paths, *work.options.values()]
        elif isinstance(work, Fail):
            values = [work.reason]
        elif isinstance(work, ActionDefinition):
            for field in fields(work.settings):
                value = getattr(work.settings, field.name)
                values += value.values() if isinstance(value, dict) else [value]
        named = (f for value in values for f in fields_in(value) if f not in self._parameters)
        return [field.removesuffix(".path") for field in named if field.endswith(".path")]
