"""A cyclic watcher as a watch, which starts its followers as a workflow."""

import posixpath
import re
from collections import defaultdict

from filebell.config.values import parse_age
from filebell.importers import cron
from filebell.importers.controlm import timing
from filebell.importers.controlm.jobs import Job
from filebell.importers.drafts import Imported, Task, Watch, Workflow
from filebell.importers.settings import Settings

_DATE = re.compile(r"\{(?:date|today):([^}]*)\}")
_DIGITS = {"Y": 4, "j": 3}


def open_loops(top: Job) -> None:
    """Frees each watcher that waits only for its own followers, and a dummy to set them going."""
    jobs, needed_by = {job.task: job for job in top.jobs()}, _needed_by(top.workflow)
    idle = {task for task in jobs if task.body == {"sleep": 0} and task.enabled and not task.needs}
    by_flow_event = defaultdict(list)  # Control-M's name for it ends with the job that it starts.
    for job in jobs.values():
        for event, _ in job.ties.adds if job.task in idle else ():
            if "_folder_job_" in event.name:
                by_flow_event[event.name.rpartition("_folder_job_")[2]].append(job)
    visited: set[Task] = set()
    for task, job in jobs.items():
        family = _family(task, needed_by, visited) if task.needs and _waits(job) else None
        outer = [needed for needed in task.needs if needed not in (family or ())]
        if len(outer) < len(task.needs) and idle.issuperset(outer):
            job.starters = [*(jobs[needed] for needed in outer), *by_flow_event[job.name]]
            job.loops = True
            task.needs.clear()


def split_off(top: Job, settings: Settings, imported: Imported) -> list[Job]:
    """Takes the watchers and their followers out of the workflow. Returns the other jobs."""
    whole, jobs = top.workflow, {job.task: job for job in top.jobs()}
    needed_by = _needed_by(whole)
    order = {task: number for number, task in enumerate(whole.tasks)}
    visited: set[Task] = set()
    taken: set[Task] = set()
    for job in filter(_can_be_a_watch, jobs.values()):
        if (family := _family(job.task, needed_by, visited)) is None:
            continue
        spent = {each.task for each in job.starters if not needed_by[each.task]}
        taken |= family | spent
        alone = len(family | spent) == len(whole.tasks)
        watch = _watch(job, whole.name if alone else f"{whole.name}/{job.task.name}", top)
        members = sorted(family, key=order.__getitem__)
        followers = [jobs[task] for task in members if task in jobs and task is not job.task]
        _keep_hours(watch, [job, *followers, *job.starters], settings)
        for each in followers:
            if job.timing.cycle and not each.timing.cycle:
                each.task.remark("it was not cyclic, so it ran once a day; here, for each file")
        if len(family) > 1:
            watch.starts = _followers(watch, job.task, members, whole)
            imported.workflows.append(watch.starts)
        else:
            watch.notes += whole.notes
            watch.remark("nothing follows it, so it only records; give it an action")
        imported.watches.append(watch)
    whole.tasks = [task for task in whole.tasks if task not in taken]
    return [job for task, job in jobs.items() if task not in taken]


def _needed_by(workflow: Workflow) -> dict[Task, list[Task]]:
    needed_by = defaultdict(list)
    for task in workflow.tasks:
        for needed in task.needs:
            needed_by[needed].append(task)
    return needed_by


def _waits(job: Job) -> bool:
    return "wait_file" in job.task.body


def _can_be_a_watch(job: Job) -> bool:
    if not _waits(job) or job.task.needs or not (job.timing.cycle or job.loops):
        return False
    folder, name = posixpath.split(job.task.body["wait_file"]["path"])
    return "{" not in folder and "," not in name  # A watch reads a comma as a list of patterns.


def _family(first: Task, needed_by: dict[Task, list[Task]], visited: set[Task]) -> set[Task] | None:
    """The task and all that follow it, unless one of those also follows something else."""
    members = [first]
    family = {first}
    for task in members:
        for follower in needed_by[task]:
            if follower not in family:
                if follower in visited:
                    return None
                visited.add(follower)
                family.add(follower)
                members.append(follower)
    return family if all(task.needs.keys() <= family for task in members[1:]) else None


def _watch(job: Job, name: str, top: Job) -> Watch:
    task = job.task
    options = dict(task.body["wait_file"])
    watch = Watch(name, task.place, task.description or top.description, notes=task.notes)
    watch.remark("it fires once for each new or changed file, and not in each cycle")
    folder, pattern = posixpath.split(options.pop("path"))
    if _DATE.search(pattern):
        watch.differs(f"a watch takes {pattern} of any date, and not only the order date's")
        pattern = _DATE.sub(_as_wildcards, pattern)
    watch.on_deletion = options.pop("deleted", False)
    if watch.on_deletion and (not pattern or "*" in pattern or "?" in pattern):
        watch.differs("a watch fires for each file that goes, and not once when all have gone")
    if options.pop("timeout", None):
        watch.remark("a watch has no time limit; `expect` reports a file that is late")
    if any([options.pop("start", None), options.pop("stop", None)]):
        watch.differs("its start and stop are left out, as a watch is on at all hours")
    if parse_age(options.get("min_age", 0)) >= parse_age(options.get("max_age", 0)) > 0:
        watch.differs(f"its maximum age of {options.pop('max_age')} is left out")
    if top.is_manual:
        watch.differs("it was ordered by hand, and a watch is always on")
    if task.worker:
        watch.body["pool"] = task.worker
    watch.body |= {"paths": folder or "."} | ({"match": pattern} if pattern else {}) | options
    return watch


def _as_wildcards(date: re.Match[str]) -> str:
    return "?" * sum(_DIGITS.get(field, 2) for field in date[1].split("%")[1:])


def _keep_hours(watch: Watch, jobs: list[Job], settings: Settings) -> None:
    for job in jobs:
        when = job.timing
        starts_late = any(time != settings.new_day for time in when.earliest)
        if (job.states_days and when.days != cron.EVERY_DAY) or starts_late or when.latest:
            watch.differs(f"{job.name} keeps to some days or hours, and a watch is on at all times")
        if when.cycle and (when.cycle.runs or when.cycle.at):
            watch.differs(f"{job.name} runs a set number of times, and a watch has no such limit")
    timing.zone(watch, jobs, settings)


def _followers(watch: Watch, watcher: Task, members: list[Task], whole: Workflow) -> Workflow:
    workflow = Workflow(
        watch.name, whole.place, whole.description, notes=list(whole.notes),
        day_starts=whole.day_starts, tasks=[task for task in members if task is not watcher],
    )  # fmt: skip
    if zone := watch.body.pop("timezone", None):
        workflow.body["timezone"] = zone
    workflow.body["parameters"] = {"file": ""}
    never = Task(watcher.name, watcher.place, body={"sleep": 0})
    for task in list(workflow.tasks):
        if task.needs.get(watcher) == "failed":
            task.differs("it followed the watcher's failure, and a watch has none; see `expect`")
            task.needs[never] = task.needs.pop(watcher)
        elif task.needs.pop(watcher, None) and task.join == "any":
            task.needs.clear()
    if any(never in task.needs for task in workflow.tasks):
        workflow.tasks.insert(0, never)
    return workflow
