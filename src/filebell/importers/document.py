"""The config file that an import gives, and the report that goes with it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from filebell.config.yaml_text import Commented, to_yaml
from filebell.importers import spelling
from filebell.importers.drafts import Draft, Imported, Note, Task, Watch, Workflow
from filebell.text import count, inert


def write(imported: Imported) -> str:
    _name(imported.workflows)
    _name(imported.watches)
    watches = [watch for watch in imported.watches if watch.starts]
    sections: dict[str, dict[str, Any]] = {
        "actions": {watch.name: _action(watch) for watch in watches},
        "watches": {watch.name: _watch(watch) for watch in imported.watches},
        "workflows": {workflow.name: _workflow(workflow) for workflow in imported.workflows},
    }
    notes = "".join(f"# {inert(_line(note))}\n" for note in imported.notes)
    return "\n".join(filter(None, [notes, to_yaml(sections)]))


def report(imported: Imported) -> Iterator[str]:
    """Follows `write`, which may add notes."""
    tasks = [task for workflow in imported.workflows for task in workflow.tasks]
    definitions: list[Draft] = [*imported.watches, *imported.workflows]
    notes = [*imported.notes, *(note for draft in (*definitions, *tasks) for note in draft.notes)]
    for note in sorted(dict.fromkeys(notes), key=lambda note: note.place[:2]):
        yield _line(note)
    made = count(len(imported.workflows), "workflow") + f" with {count(len(tasks), 'task')}"
    if watches := len(imported.watches):
        made += f", and {watches:,} watch{'' if watches == 1 else 'es'}"
    disabled = sum(not definition.enabled for definition in definitions)
    yield f"Imported {made}." + (f" {disabled:,} disabled until mended." if disabled else "")
    for option, names in (
        ("--worker", {task.worker for task in tasks}),
        ("--pool", {watch.body.get("pool", "") for watch in imported.watches}),
    ):
        if named := sorted(names - {""}):
            more = f" and {len(named) - 10:,} more" if len(named) > 10 else ""
            yield f"They need `filebell serve {option} NAME` for: {', '.join(named[:10])}{more}."


def _line(note: Note) -> str:
    return f"{note.place}: {_words(note)}"


def _words(note: Note) -> str:
    return f"{'disabled' if note.disables else 'note'}: {note.text}"


def _comments(draft: Draft) -> list[str]:
    return [
        _words(note) + ("" if note.place == draft.place else f" ({note.place.path})")
        for note in dict.fromkeys(draft.notes)
    ]


def _name(definitions: Sequence[Draft]) -> None:
    names = spelling.Names()
    for draft in definitions:
        given, draft.name = draft.name, names.take(draft.name)
        if draft.name == spelling.name(given):
            if draft.name != given:
                draft.remark(f"it is renamed to {draft.name}")
        elif not isinstance(draft, Task):
            draft.differs(f"its name is taken, so it is {draft.name} here; is it a second copy?")


def _heading(draft: Draft) -> dict[str, Any]:
    described: dict[str, Any] = {"description": draft.description} if draft.description else {}
    return described if draft.enabled else described | {"enabled": False}


def _action(watch: Watch) -> dict[str, Any]:
    assert watch.starts
    # A cyclic job never ran beside itself, and its script may take every file that it finds.
    return {"workflow": watch.starts.name, "parameters": {"file": "{path}"}, "jobs": 1}


def _watch(watch: Watch) -> Commented:
    entries, comments = _heading(watch) | watch.body, _comments(watch)
    if watch.starts:
        entries["actions"] = {"deleted": [watch.name]} if watch.on_deletion else [watch.name]
        if not watch.starts.enabled:
            comments.append(f"disabled: so is its workflow, {watch.starts.name}")
    return Commented(entries, comments)


def _workflow(workflow: Workflow) -> Commented:
    _name(workflow.tasks)
    entries = _heading(workflow) | workflow.body
    parameters = entries.pop("parameters", {})
    for task in workflow.tasks:
        parameters |= task.parameters
    paths = [task.body["wait_file"]["path"] for task in workflow.tasks if "wait_file" in task.body]
    if workflow.day_starts and any("{date:" in text for text in (*paths, *parameters.values())):
        entries["day_starts"] = workflow.day_starts
    workers = Counter(task.worker for task in workflow.tasks if _has_a_place(task))
    worker = "" if "" in workers else max(workers, key=workers.__getitem__, default="")
    optional = {"parameters": parameters, "worker": worker, "events": list(workflow.events)}
    entries |= {key: value for key, value in optional.items() if value}
    entries["tasks"] = Commented({task.name: _task(task, worker) for task in workflow.tasks})
    comments = _comments(workflow)
    if not all(task.enabled for task in workflow.tasks):
        comments.append("disabled: see the comments on its tasks")
    return Commented(entries, comments)


def _has_a_place(task: Task) -> bool:
    return not task.body.keys() & {"sleep", "fail", "raise", "wait_event"}


def _task(task: Task, usual_worker: str) -> Commented:
    entries = ({"description": task.description} if task.description else {}) | task.body
    if task.worker != usual_worker and _has_a_place(task):
        entries["worker"] = task.worker
    if task.allow_failure and not task.is_stand_in:  # Which must not pass for done.
        entries["allow_failure"] = True
    if needs := {needed.name: outcome for needed, outcome in task.needs.items()}:
        entries["needs"] = list(needs) if set(needs.values()) == {"succeeded"} else needs
    if task.join == "any" and len(needs) > 1:
        entries["join"] = "any"
    return Commented(entries, _comments(task))
