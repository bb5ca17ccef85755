"""Flows and events as the conditions of tasks."""

from collections import defaultdict
from functools import cache
from itertools import pairwise

from filebell.errors import UsageError
from filebell.importers import spelling
from filebell.importers.conditions import ALWAYS, Condition, Need, combine, from_tokens
from filebell.importers.controlm.jobs import Job
from filebell.importers.controlm.rules import Ending, Event
from filebell.importers.drafts import Draft, Workflow

_Adder = tuple[Job, Event, Ending]


class Links:
    def __init__(self, tops: list[Job]) -> None:
        self._adders: dict[tuple[Workflow, str], list[_Adder]] = defaultdict(list)
        self._first_adder: dict[str, Job] = {}
        self._waiting: dict[str, dict[Workflow, None]] = defaultdict(dict)
        self._follows: dict[Job, list[Job]] = defaultdict(list)
        self._ended, self._added = cache(self._when_ended), cache(self._when_added)
        self._index = cache(_index)
        items = [item for top in tops for item in top.walk()]
        for folder in (*dict.fromkeys(top.parent for top in tops if top.parent), *items):
            for flow in folder.flows:
                self._read_flow(folder, flow)
        for item in items:
            for event, outcome in item.ties.adds:
                self._adders[item.workflow, event.name].append((item, event, outcome))
                self._first_adder.setdefault(event.name, item)
            for event in item.ties.awaited:
                self._waiting[event.name][item.workflow] = None
        for item in items:
            if item.ties.is_forgiven:
                self._forgive(item)

    def connect(self, item: Job, outer: Condition = ALWAYS) -> None:
        parts = [outer, *(self._ended(earlier, "ok") for earlier in self._follows[item])]
        for tokens in item.ties.waits:
            try:
                terms = [t if isinstance(t, str) else self._awaits(item, t) for t in tokens]
                parts.append(from_tokens(terms))
            except UsageError as error:
                stop = item.workflow.add(f"{item.name} (events)", item.place)
                stop.give_up(f"its events cannot be read: {error.problem}")
                parts.append(Need(stop))
        self._report_events(item)
        condition = combine("all", parts)
        if not item.is_folder:
            item.task.condition = condition
        for child in item.children:
            self.connect(child, condition)

    def _forgive(self, job: Job) -> None:
        """`allow_failure` would hide its exit code from the tasks that go by it."""
        if any(
            ending in ("succeeded", "failed") and job.workflow in self._waiting[event.name]
            for event, ending in job.ties.adds
        ):
            job.task.allow_failure = False
            job.task.remark("its failure marks the run as failed, though it was set to OK")

    def _read_flow(self, folder: Job, names: list[str]) -> None:
        index = self._index(folder)
        seen: set[Job | None] = set()
        for before, after in pairwise(names):
            earlier, later = index.get(before), index.get(after)
            seen.add(earlier)
            event = Event(f"{before}-TO-{after}")
            if not later:
                if other := earlier or (folder if folder.parent else None):
                    _draft(other).differs(f"a flow leads to {after}, which is not in the export")
            elif later in seen:
                later.loops = True
            elif earlier and earlier.workflow is later.workflow:
                self._follows[later].append(earlier)
            else:
                later.ties.waits.append([event])
                if earlier:
                    earlier.ties.adds.append((event, "ok"))

    def _when_ended(self, item: Job, ending: Ending) -> Condition:
        if not item.is_folder:
            task = item.task
            if ending != "ok":
                return Need(task, ending)
            may_fail = item.ties.is_forgiven and not (task.allow_failure or task.is_stand_in)
            return Need(task, "finished" if may_fail else "succeeded")
        if ending == "finished":
            return combine("any", (self._ended(item, "ok"), self._ended(item, "failed")))
        if ending != "failed":
            return combine("all", (self._ended(child, "ok") for child in item.children))
        fallible = (child for child in item.children if not child.ties.is_forgiven)
        return combine("any", (self._ended(child, "failed") for child in fallible))

    def _awaits(self, item: Job, event: Event) -> Condition:
        condition = self._added(item.workflow, event)
        if isinstance(condition, Need) and "wait_event" in condition.task.body:
            adder = self._first_adder.get(event.name)
            source = f"comes from {adder.place.path}" if adder else "is added by no job here"
            _draft(item).differs(
                f"the event {event} {source}; events stay within one run, so use `filebell raise`"
            )
        elif event.date and event.name not in (each.name for each in item.ties.deletes):
            _draft(item).differs(f"the event {event} could be an earlier day's; here it cannot")
        return condition

    def _when_added(self, workflow: Workflow, event: Event) -> Condition:
        sources = [
            self._ended(adder, outcome)
            for adder, added, outcome in self._adders[workflow, event.name]
            if event.date == "AnyDate"
            or (event.date == added.date and event.date in ("", "NoDate"))
        ]
        if sources:
            return combine("any", sources)
        task = workflow.add(f"await {event}", workflow.place)
        task.body = {"wait_event": spelling.name(event.name)}
        workflow.events[spelling.name(event.name)] = None
        return Need(task)

    def _report_events(self, item: Job) -> None:
        draft = _draft(item)
        for event, _ in item.ties.adds:
            if other := self._other_waiting(item, event.name):
                draft.remark(f"its event {event} does not reach the workflow {other.name}")
            elif not self._waiting[event.name]:
                draft.remark(f"its event {event} is left out, as no job in the export awaits it")
        for name in item.ties.deleted_for_others:
            if self._other_waiting(item, name):
                draft.differs(f"it deletes the event {name}, which holds back another folder")
            else:
                draft.remark(f"it does not delete the event {name}, which ends with the run")

    def _other_waiting(self, item: Job, name: str) -> Workflow | None:
        return next((w for w in self._waiting[name] if w is not item.workflow), None)


def _draft(item: Job) -> Draft:
    return item.workflow if item.is_folder else item.task


def _index(folder: Job) -> dict[str, Job | None]:
    """What each name in a flow means: a path like Sub:Job, a child, or one job further down."""
    found: dict[str, Job | None] = {}
    items = [item for item in folder.walk() if item is not folder and hasattr(item, "workflow")]
    for item in items:
        found[item.name] = None if item.name in found else item
    for item in items:
        inner = item.place.path.removeprefix(f"{folder.place.path}/")
        found |= {path.replace("/", ":"): item for path in (item.place.path, inner)}
    return found
