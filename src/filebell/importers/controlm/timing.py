"""The schedule of a workflow, from the days and times of its jobs.

Times here count from the New Day, so 01:00 is late in an order date that began at 07:00.
"""

from functools import reduce
from operator import or_

from filebell.config import parsers
from filebell.errors import UsageError
from filebell.importers import cron, spelling
from filebell.importers.controlm.jobs import Job
from filebell.importers.controlm.when import Cycle
from filebell.importers.cron import DAY
from filebell.importers.drafts import Draft, Task
from filebell.importers.settings import Settings


def schedule(top: Job, jobs: list[Job], settings: Settings) -> None:
    workflow, new_day = top.workflow, settings.new_day
    firsts = [job for job in jobs if not job.task.needs] or jobs
    start = min((_earliest(job, new_day) for job in firsts), default=0)
    known = [job.timing.days for job in firsts if job.timing.days is not None]
    days = reduce(or_, known, 0) if len(known) == len(firsts) else 0
    cycle = next((job.timing.cycle for job in firsts if job.timing.cycle), None)
    end = min((_latest(job, new_day) for job in firsts), default=DAY)
    times = _cycle(workflow, cycle, start, end, new_day) if cycle else [start]
    lines = cron.lines(days, tuple(new_day + time for time in times))
    if lines is None and not cycle and (lines := cron.lines(days, (new_day,))):
        start = times[0] = 0  # Cron cannot name the morning after these days, so the run sleeps.
    if lines is None:
        (workflow.remark if top.is_manual else workflow.differs)(
            "cron cannot express its days, so it has no schedule"
        )
    elif lines and not top.is_manual:
        workflow.body["schedule"] = lines[0] if len(lines) == 1 else list(lines)
        if not cycle:  # Yesterday's run, still waiting for its file, does not hold back today's.
            workflow.body["overlap"] = "allow"
            _tell_of_endless_waits(jobs)
        _explain(top, days, times, new_day)
    elif top.is_manual and (cycle or days not in (0, cron.EVERY_DAY)):
        (workflow.differs if cycle else workflow.remark)(
            f"it is ordered by hand, so it has no schedule; its own would be {'; '.join(lines)}"
        )
    elif not top.is_manual and len(known) == len(firsts):
        workflow.remark("it is ordered on no day, so it has no schedule")
    zone(workflow, jobs, settings)
    _hold_back(top, jobs, start if lines and not top.is_manual else None, new_day)
    for job in jobs:
        own, task = job.timing, job.task
        if not top.is_manual and job.states_days and own.days is not None and days & ~own.days:
            task.differs("it runs on fewer days than its workflow, which has one schedule")
        if own.latest and (task.needs or not cycle):
            is_on_time = "schedule" in workflow.body and not task.needs
            (task.remark if is_on_time else task.differs)(
                f"its latest start, {spelling.clock(own.latest[-1])}, is left out"
            )
        if own.cycle != cycle or job.loops:
            task.differs("it is cyclic apart from its workflow, and here runs once in each run")


def zone(draft: Draft, jobs: list[Job], settings: Settings) -> None:
    zones = {job.timezone for job in jobs}
    if len(zones) > 1 and any(job.timing.earliest or job.timing.latest for job in jobs):
        draft.differs("its jobs have several time zones, and it can have one")
    name = max(zones, default="")
    try:
        # Control-M's EST and the like are a site's own, and may have summer time.
        if name and "/" not in name and name not in ("UTC", "GMT", "CET", "EET", "WET"):
            raise UsageError(name)
        chosen = parsers.timezone(name) if name else settings.timezone
    except UsageError:
        chosen = settings.timezone
        draft.differs(f"the time zone {name} is the site's own; give a `timezone` like Europe/Rome")
    if chosen:
        draft.body["timezone"] = chosen


def _earliest(job: Job, new_day: int) -> int:
    return max(((time - new_day) % DAY for time in job.timing.earliest), default=0)


def _latest(job: Job, new_day: int) -> int:
    return min(((time - new_day - 1) % DAY + 1 for time in job.timing.latest), default=DAY)


def _cycle(draft: Draft, cycle: Cycle, start: int, end: int, new_day: int) -> list[int]:
    if cycle.at:
        return sorted((time - new_day) % DAY for time in cycle.at)
    if not cycle.every or cycle.every > DAY or end < start:
        draft.differs("its cycle has no equivalent, so it is scheduled once a day")
        return [start]
    if cycle.from_end:
        draft.differs("its cycle counted from the end of a run, and a schedule counts from starts")
    if cycle.runs:
        draft.differs(f"its limit of {cycle.runs} cycles is taken as that many more runs; check it")
    times = list(range(start, min(end + 1, DAY), cycle.every))
    return times[: cycle.runs + 1] if cycle.runs else times


def _explain(top: Job, days: cron.Days, times: list[int], new_day: int) -> None:
    if top.is_order_unstated:
        top.workflow.remark("it has no order method; remove the schedule if it is ordered by hand")
    if times == [0]:
        at = spelling.clock(new_day)
        top.workflow.remark(f"it starts with the New Day, at {at}; --new-day sets another time")
    late = [new_day + time for time in times if new_day + time >= DAY]
    if late and days != cron.EVERY_DAY:
        top.workflow.remark(
            f"{spelling.clock(late[0])} is before the New Day at {spelling.clock(new_day)}, so it "
            "falls on the morning after each of its days; --new-day sets another time"
        )


def _tell_of_endless_waits(jobs: list[Job]) -> None:
    needed = {task for job in jobs for task in job.task.needs}
    for task in (job.task for job in jobs if job.task in needed):
        wait = task.body.get("wait_file")
        if wait and not wait.keys() & {"timeout", "stop"} and "{" not in wait["path"]:
            task.remark("it has no limit, so after a day with no file two runs take the next one")


def _hold_back(top: Job, jobs: list[Job], start: int | None, new_day: int) -> None:
    """A job with a later FromTime than the schedule also needs a task that sleeps until then."""
    gates: dict[int, Task] = {}
    for job in jobs:
        earliest, task = _earliest(job, new_day), job.task
        at = spelling.clock(new_day + earliest)
        if earliest <= (start or 0):
            continue
        if start is None or job.timing.cycle or (task.join == "any" and len(task.needs) > 1):
            task.differs(f"it must not start before {at}, and nothing here holds it back")
            continue
        if earliest not in gates:
            gates[earliest] = gate = top.workflow.add(f"until {at}", job.place)
            gate.body = {"sleep": spelling.duration((earliest - start) * 60)}
            gate.remark(f"{at} is reached by sleeping, which counts from the start of the run")
        task.needs[gates[earliest]], task.join = "succeeded", "all"
