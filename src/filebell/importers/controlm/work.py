"""What a job does, and where."""

import posixpath
import re

from filebell.config import parsers
from filebell.errors import UsageError
from filebell.importers import shell, spelling
from filebell.importers.controlm import watcher
from filebell.importers.controlm.jobs import OF_SOME_TYPES, Job
from filebell.importers.controlm.variables import Variables
from filebell.importers.dates import as_placeholders
from filebell.importers.settings import Settings

_WATCHERS = ("job:filewatcher:create", "job:filewatcher:delete")
_ON_ANY_JOB = ("filename", "filepath")  # Exports fill these in whatever the type.
_END = "END_OF_SCRIPT"


def carry_over(job: Job, settings: Settings, reported: set[str]) -> None:
    """`reported` holds the accounts that the workflow has a note on already."""
    task, variables = job.task, Variables(job)
    task.description, task.allow_failure = job.description, job.ties.is_forgiven
    try:
        if job.fault:
            raise UsageError(job.fault)
        if job.fields.flag("RunAsDummy"):
            task.remark("it is set to run as a dummy, so it does nothing")
            return
        if job.type.lower() == "job:dummy":
            job.fields.take("RerunLimit")
        else:
            _place(job, variables, settings, reported)
            _work(job, variables, settings)
            _retries(job)
    except UsageError as error:
        task.give_up(error.problem)
        return
    for key in job.fields.unread():
        if key.lower() not in OF_SOME_TYPES:
            task.differs(f"{key} has no equivalent")
        elif key.lower() in job.stated and key.lower() not in _ON_ANY_JOB:
            task.remark(f"{key} is left out, as {job.type} takes none")


def _place(job: Job, variables: Variables, settings: Settings, reported: set[str]) -> None:
    host, account = as_placeholders(variables.fill(job.host)), job.account
    exact = settings.workers.get(f"{account}@{host}")
    worker = exact or settings.workers.get(account)
    job.task.worker = worker or (spelling.name(host) if host else "")
    if account and not worker:
        note = f"the account {account} is not mapped to a worker; use --run-as {account}=WORKER"
    elif host and worker and worker != host and not exact:
        note = f"the worker {worker} takes the place of the host {host}"
    else:
        return
    if note not in reported:
        reported.add(note)
        job.task.remark(note)


def _work(job: Job, variables: Variables, settings: Settings) -> None:
    kind, fields, task = job.type.lower(), job.fields, job.task
    if kind in _WATCHERS:
        watcher.from_job(job, variables, settings)
        script = ""
    elif kind == "job:command":
        script = _required(job, "Command", variables)
        if watcher.from_command(task, script, settings):
            script = ""
    elif kind == "job:script":
        folder = variables.fill(fields.text("FilePath")).strip()
        path = posixpath.join(folder, _required(job, "FileName", variables))
        script = shell.program(path) + _arguments(job, variables)
    elif kind == "job:embeddedscript":
        script = _embedded(job, variables)
    else:
        raise UsageError(f"the job type {job.type} has no equivalent")
    before, after = (
        variables.fill(fields.text(key) or job.variables.get(name, "")).strip()
        for key, name in (("PreCommand", "PRECMD"), ("PostCommand", "POSTCMD"))
    )
    if not script:
        if before or after:
            task.differs("the command before or after its wait is left out; add it as a task")
        return
    if before or after:  # Their exit codes do not count.
        lines = [shell.apart(before)] if before else []
        lines.append(shell.apart(script))
        script = "\n".join(lines + (["code=$?", shell.apart(after), "exit $code"] if after else []))
    if utility := re.search(
        r"(?:^|[\s/;&|(])(ctm(?!fw)[a-z]+|ecactltb|_exit|_sleep)(?:\s|$)", script
    ):
        task.differs(f"it calls {utility[1]}, which is part of Control-M")
    shell.run(task, watcher.within_script(task, script), variables.unknown)


def _required(job: Job, key: str, variables: Variables) -> str:
    if not (text := variables.fill(job.fields.text(key)).strip()):
        raise UsageError(f"it has no {key}")
    return text


def _arguments(job: Job, variables: Variables) -> str:
    """Control-M puts them on the command line as they are, quotes and all."""
    numbered = (job.variables.get(f"PARM{number}", "") for number in range(1, 33))
    words = job.fields.words("Arguments") or numbered
    return "".join(f" {variables.fill(word)}" for word in words if word)


def _embedded(job: Job, variables: Variables) -> str:
    script = _required(job, "Script", variables)
    if "\n" not in script:  # The API writes each line break as a backslash and an n.
        script = script.replace("\\r\\n", "\n").replace("\\n", "\n").rstrip()
    script = script.replace("\r\n", "\n")
    name, arguments = job.fields.text("FileName"), _arguments(job, variables)
    interpreter = re.match(r"#![ \t]*(.+)", script)
    if not interpreter and not re.fullmatch(r"(?i)[^.]*|.*\.(?:ba|k)?sh", name):
        raise UsageError(f"its script {name} has no #! line that says what runs it")
    if not interpreter and not arguments:
        return script
    program = interpreter[1].strip() if interpreter else "sh"
    if "\0" in script and (not re.search(r"\b(?:ba|da|k|z)?sh\b", program) or "<<" in script):
        job.task.differs("its script has a date; check that it reads the FILEBELL_ variable")
    if _END in script:
        raise UsageError(f"its script holds {_END}")
    arguments, script = shell.read_dates(job.task, arguments), shell.read_dates(job.task, script)
    return f"{program} /dev/fd/3{arguments} 3<<'{_END}'\n{script}\n{_END}"


def _retries(job: Job) -> None:
    if not (limit := job.fields.section("RerunLimit")) or job.timing.cycle:
        return
    if not (times := parsers.whole_number(0, 1_000_000)(limit.text("Times") or 0)):
        return
    if "shell" not in job.task.body:
        job.task.differs(f"a wait is not tried again, as this one was up to {times} times")
        return
    job.task.body["retries"] = times
    if not job.ties.asks_for_rerun:
        job.task.remark("RerunLimit is taken as retries after a failure, with no Rerun action")
    if limit.text("Every").strip("0"):
        job.task.remark("its retries follow filebell's own pauses, and not RerunLimit.Every")
