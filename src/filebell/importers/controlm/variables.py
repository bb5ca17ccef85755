"""Fills in `%%` variables."""

import re

from filebell.errors import UsageError
from filebell.importers.controlm.jobs import Job
from filebell.importers.dates import mark
from filebell.text import inert

# One dot after a variable only ends its name. `%%.` joins two pieces.
_VARIABLE = re.compile(r"%%(?:\.|(\\*(?:FileWatch-)?[$#@]?[\w#@]+)(\.?))")
_FORMS = {
    "DATE": "%y%m%d", "$DATE": "%Y%m%d", "YEAR": "%y", "$YEAR": "%Y", "MONTH": "%m", "DAY": "%d",
    "JULDAY": "%j",
}  # fmt: skip
_DATES = {name: mark(f"today:{form}") for name, form in _FORMS.items()} | {
    re.sub(r"^(\$?)", r"\1O", name): mark(f"date:{form}") for name, form in _FORMS.items()
}
LONGEST_VALUE = 4000  # As in Control-M.
_DEEPEST = 20


class Variables:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._values: dict[str, str | None] = {}
        self.unknown: list[str] = []

    def fill(self, text: str, depth: int = 0) -> str:
        """What has no value stays as it is, and is reported."""

        def value(found: re.Match[str]) -> str:
            if not found[1]:
                return ""
            if (known := self._value(found[1].lstrip("\\"), depth)) is not None:
                return known
            if found[1] not in self.unknown:
                self.unknown.append(found[1])
                self._job.task.differs(f"%%{found[1]} has no value here; give one with --set")
            return found[0]

        return _VARIABLE.sub(value, text) if "%%" in text else text

    def _value(self, name: str, depth: int) -> str | None:
        if name in self._values or depth > _DEEPEST:
            return self._values.get(name)
        self._values[name] = None  # For a value that refers to itself.
        if name in self._job.variables:
            value = self.fill(self._job.variables[name], depth + 1)
            if len(value) > LONGEST_VALUE:
                raise UsageError(f"%%{name} is longer than {LONGEST_VALUE:,} characters")
            self._values[name] = value
        else:
            self._values[name] = _DATES.get(name) or self._built_in(name)
        return self._values[name]

    def _built_in(self, name: str) -> str | None:
        job = self._job
        folder = job.workflow.name if job.parent and job.parent.name else ""
        known = {"JOBNAME": job.name, "SCHEDTAB": folder, "OWNER": job.account, "NODEID": job.host}
        return inert(known.get(name, "")) or None
