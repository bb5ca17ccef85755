"""What each type of task does."""

from filebell.errors import UsageError
from filebell.importers import paths, shell, spelling
from filebell.importers.conditions import ALWAYS, Need, combine
from filebell.importers.drafts import Task
from filebell.importers.powercenter.schedule import minutes_of
from filebell.importers.powercenter.scope import Scope, attributes, is_yes, key
from filebell.importers.settings import Settings
from filebell.importers.xml_tree import Element

_USER, _PASSWORD = "INFA_USER", "INFA_PASSWORD"


class Work:
    def __init__(self, task: Task, scope: Scope, settings: Settings) -> None:
        self._task, self._scope, self._settings = task, scope, settings
        self._attributes: dict[str, tuple[str, str]] = {}
        self._unknown: dict[str, None] = {}

    def carry_over(self, instance: Element, definition: Element | None) -> None:
        kind = instance.get("TASKTYPE")
        if key(kind) == "session":
            self._session(instance, definition)
            return
        read = {
            "eventwait": self._event_wait, "eventraise": self._event_raise,
            "command": self._command, "timer": self._timer,
        }.get(key(kind))  # fmt: skip
        if not read and key(kind) != "worklet":
            raise UsageError(f"the task type {kind or '(none)'} has no equivalent")
        if not read or not definition:
            raise UsageError(f"its definition, {instance.get('TASKNAME')}, is not in the export")
        self._attributes = attributes(definition) | attributes(instance)
        self._take("Recovery Strategy")
        try:
            read(definition)
        finally:
            file = self._scope.values.missing_file
            for name in self._unknown:
                self._task.differs(
                    f"{name} has no value; give one with --set or --parameter-file"
                    + (f" (the workflow reads {file})" if file else "")
                )
            for name, value in self._attributes.values():
                report = self._task.differs if value not in ("", "NO") else self._task.remark
                report(f"the attribute {name!r} is unknown")

    def _take(self, name: str, default: str = "") -> str:
        return self._attributes.pop(key(name), (name, default))[1].strip()

    def _fill(self, text: str) -> str:
        return self._scope.values.fill(text, self._unknown)

    def _event(self, name: str) -> str:
        event = spelling.name(self._scope.full_name(self._scope.events.get(name.lower(), name)))
        self._scope.workflow.events[event] = None
        return event

    def _event_wait(self, definition: Element) -> None:
        file, event = self._take("Filewatch name"), self._take("User Defined Event")
        deletes, past = self._take("Delete Filewatch File"), self._take("Enable Past Events")
        if bool(file) == bool(event):
            raise UsageError(f"it names {'both a file and an' if file else 'no file and no'} event")
        if event:
            self._task.body = {"wait_event": self._event(event)}
            if not is_yes(past):
                self._task.remark("an event raised before this wait begins now counts too")
            return
        if "*" in (file := self._fill(file)) or "?" in file:
            self._task.differs("its file's name has * or ?, which are wildcards here")
        options = paths.waited_for(self._task, file, self._settings, self._unknown)
        self._task.body = {"wait_file": options | ({"delete": True} if is_yes(deletes) else {})}

    def _event_raise(self, definition: Element) -> None:
        if not (event := self._take("User Defined Event")):
            raise UsageError("it names no event")
        self._task.body = {"raise": self._event(event)}

    def _command(self, definition: Element) -> None:
        is_strict = is_yes(self._take("Fail task if any command fails", "YES"))
        pairs = sorted(definition.all("VALUEPAIR"), key=lambda pair: pair.get("EXECORDER").zfill(9))
        commands = list(filter(None, (self._fill(pair.get("VALUE")).strip() for pair in pairs)))
        if not commands:
            raise UsageError("it has no command")
        if len(commands) > 1:
            commands = list(map(shell.apart, commands))
        shell.run(self._task, (" &&\n" if is_strict else "\n").join(commands), self._unknown)
        self._task.allow_failure = not is_strict

    def _timer(self, definition: Element) -> None:
        timer, recurring = definition.first("TIMER"), definition.first("RECURRING")
        kind = key(timer.get("TIMERTYPE")) if timer else ""
        if self._take("Variable") or not recurring or (kind and "relative" not in kind):
            raise UsageError("a timer that waits for a date and time has no equivalent")
        self._task.body = {"sleep": spelling.duration(minutes_of(recurring) * 60)}
        if not kind or "previous" in kind:
            return
        if self._scope.worklets and "toplevel" not in kind:
            self._task.differs("it counted from its worklet's start, and here from its own")
            return
        task = self._task  # It counts from the start of the run, so a first task does the sleeping.
        if task.condition is not ALWAYS:
            clock = self._scope.workflow.add(f"{task.name} (clock)", task.place)
            clock.body, task.body = task.body, clock.body
            task.condition = combine("all", (task.condition, Need(clock)))

    def _session(self, instance: Element, definition: Element | None) -> None:
        root, name = self._scope.root, self._scope.full_name(instance.get("NAME"))
        words = ["pmcmd", "starttask"]
        for option, variable, attribute in (
            ("-sv", "$PMIntegrationServiceName", "SERVERNAME"),
            ("-d", "$PMDomainName", "SERVER_DOMAINNAME"),
        ):
            value = self._fill(variable)
            if value := root.get(attribute) if value == variable else value:
                words += [option, value]
            elif option == "-sv":
                self._task.differs(f"it has no Integration Service; use --set {variable[1:]}=NAME")
        words += ["-uv", _USER, "-pv", _PASSWORD, "-f", self._scope.folder, "-w", root.get("NAME")]
        words += ["-wait", name]
        if braced := next((word for word in words if "{" in word), None):
            raise UsageError(f"the braces in {braced} would be read as a placeholder")
        self._task.body = {"command": words}
        note = f"its sessions need pmcmd, with {_USER} and {_PASSWORD} in the environment"
        self._scope.workflow.remark(note)
        components = definition.all("SESSIONCOMPONENT") if definition else []
        if any(
            "assignment" in key(each.get("TYPE")) and each.first("VALUEPAIR") for each in components
        ):
            self._task.differs("it assigns variables, whose values do not pass between pmcmd calls")
