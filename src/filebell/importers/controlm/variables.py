"""Fills in `%%` variables."""

import re
from collections import Counter

from filebell.errors import UsageError
from filebell.importers.controlm.jobs import Job
from filebell.importers.dates import mark
from filebell.text import inert

# One dot after a variable only ends its name. `%%.` joins two pieces. ${f%%.*} is the shell's own.
_VARIABLE = re.compile(r"\$\{\w+%%(?![A-Za-z$\\])|%%(?:\.|(\\*(?:FileWatch-)?[$#@]?[\w#@]+)(\.?))")
_FORMS = {
    "DATE": "%y%m%d", "$DATE": "%Y%m%d", "YEAR": "%y", "$YEAR": "%Y", "MONTH": "%m", "DAY": "%d",
    "JULDAY": "%j",
}  # fmt: skip
_DATES = {name: mark(f"today:{form}") for name, form in _FORMS.items()} | {
    re.sub(r"^(\$?)", r"\1O", name): mark(f"date:{form}") for name, form in _FORMS.items()
}
LONGEST_VALUE = 4000  # As in Control-M.
_DEEPEST = 20


def define(job: Job, given: list[tuple[str, str]]) -> None:
    """A variable that is set again, as in DIR=%%DIR/in, is read with the value that it had."""
    sets_left = Counter(name for name, _ in given)

    def earlier(found: re.Match[str]) -> str:
        name = (found[1] or "").lstrip("\\")
        if not sets_left[name] or name not in job.variables:
            return found[0]
        if len(job.variables[name]) > LONGEST_VALUE:
            raise _too_long(name)
        return f"%%.{job.variables[name]}%%."

    for name, value in given:
        if len(value) > LONGEST_VALUE and "%%" in value:
            raise _too_long(name)
        job.variables[name] = _VARIABLE.sub(earlier, value)
        sets_left[name] -= 1


def _too_long(name: str) -> UsageError:
    return UsageError(f"%%{name} is longer than {LONGEST_VALUE:,} characters")


class Variables:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._values: dict[str, str | None] = {}
        self.unknown: list[str] = []

    def fill(self, text: str, depth: int = 0) -> str:
        """What has no value stays as it is, and is reported."""

        def value(found: re.Match[str]) -> str:
            if not found[1]:
                return "" if found[0] == "%%." else found[0]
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
                raise _too_long(name)
            self._values[name] = value
        else:
            self._values[name] = _DATES.get(name) or self._built_in(name)
        return self._values[name]

    def _built_in(self, name: str) -> str | None:
        job = self._job
        folder = job.workflow.name if job.parent and job.parent.name else ""
        known = {"JOBNAME": job.name, "SCHEDTAB": folder, "OWNER": job.account, "NODEID": job.host}
        if re.search(r"""[;&|<>$`()'"\\]""", value := inert(known.get(name, ""))):
            job.task.differs(f"%%{name} is {value}, which a shell would read as code")
            return None
        return value or None
