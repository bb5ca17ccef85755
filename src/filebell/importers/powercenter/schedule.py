"""A workflow's scheduler as cron lines."""

from datetime import datetime

from filebell.config import parsers
from filebell.errors import UsageError
from filebell.importers import cron
from filebell.importers.powercenter.scope import Scope, is_yes
from filebell.importers.xml_tree import Element


def read(scope: Scope) -> None:
    element, workflow = scope.element, scope.workflow
    name = element.get("SCHEDULERNAME")
    scheduler = scope.definition("scheduler", name, is_yes(element.get("REUSABLE_SCHEDULER")))
    scheduler = scheduler or next(iter(element.all("SCHEDULER")), None)
    try:
        if name and not scheduler:
            raise UsageError(f"its scheduler {name} is not in the export")
        info = scheduler.first("SCHEDULEINFO") if scheduler else None
        if not info or info.get("SCHEDULETYPE").upper() == "ONDEMAND":
            return
        lines = _lines(info)
        workflow.body["schedule"] = lines[0] if len(lines) == 1 else list(lines)
        end = info.first("ENDOPTIONS")
        if end and end.get("ENDTYPE", "RUNFOREVER").upper() != "RUNFOREVER":
            raise UsageError("its schedule has an end, and this one has none")
    except UsageError as error:
        workflow.differs(error.problem)


def minutes_of(recurring: Element) -> int:
    number = parsers.whole_number(0, 100_000)
    days, hours, minutes = (number(recurring.get(key) or 0) for key in ("DAYS", "HOURS", "MINUTES"))
    return (days * 24 + hours) * 60 + minutes


def _lines(info: Element) -> tuple[str, ...]:
    options, start = info.first("SCHEDULEOPTIONS"), info.first("STARTOPTIONS")
    kind = (options or info).get("SCHEDULETYPE") or info.get("SCHEDULETYPE") or "this type"
    recurring, repeat = info.first("RECURRING"), info.first("REPEAT")
    every = 0
    if kind.upper() == "RECURRING" and recurring:
        every = minutes_of(recurring)
    elif repeat and (repeat.get("TYPE").upper(), repeat.get("INTERVAL")) == ("DAILY", "1"):
        frequency = info.first("DAILYFREQUENCY")
        is_once = not frequency or (
            not frequency.children and "ONCE" in "".join(frequency.attributes.values()).upper()
        )
        every = cron.DAY if is_once and not repeat.children else 0
    if not start or not every or (cron.DAY % every and every != 7 * cron.DAY):
        raise UsageError(f"its schedule ({kind}) has no equivalent; write it as `schedule`")
    try:
        first = datetime.strptime(
            f"{start.get('STARTDATE')} {start.get('STARTTIME')}", "%m/%d/%Y %H:%M"
        )
    except ValueError:
        raise UsageError("the start of its schedule is not like 9/28/2018 12:00") from None
    if first > datetime.now():
        raise UsageError(f"its schedule begins only on {first:%F}; write it as `schedule` then")
    days = cron.days(week_days=[first.isoweekday() % 7]) if every > cron.DAY else cron.EVERY_DAY
    times = range((first.hour * 60 + first.minute) % every, cron.DAY, every)
    return cron.lines(days, tuple(times)) or ()
