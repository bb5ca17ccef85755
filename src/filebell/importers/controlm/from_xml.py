"""Rewrites an XML export in the shape of the Automation API, so that one reader serves both."""

import re
from typing import Any

from filebell.importers.controlm.when import MONTH_NAMES
from filebell.importers.controlm.xml_rules import rules_of, typed
from filebell.importers.files import refusal
from filebell.importers.json_tree import Object
from filebell.importers.xml_tree import Element

_FOLDERS = (
    *("FOLDER", "SMART_FOLDER", "SUB_FOLDER", "TABLE", "SMART_TABLE", "SUB_TABLE"),
    *("SCHED_TABLE", "SCHED_GROUP"),
)
_HOMES = ("PARENT_FOLDER", "PARENT_TABLE", "FOLDER_NAME", "TABLE_NAME")
_RENAMED = {
    "DESCRIPTION": "Description", "NODEID": "Host", "OWNER": "RunAs", "RUN_AS": "RunAs",
    "TIMEZONE": "TimeZone", "CMDLINE": "Command", "MEMNAME": "FileName", "MEMLIB": "FilePath",
    "INSTREAM_JCL": "Script", "CONFIRM": "Confirm", "MULTY_AGENT": "RunOnAllAgentsInGroup",
    "RETRO": "RetroactiveOrder", "ADJUST_COND": "AdjustEvents", "END_FOLDER": "EndFolder",
    "APPLICATION": "Application", "SUB_APPLICATION": "SubApplication", "GROUP": "SubApplication",
    "DATACENTER": "ControlmServer", "CREATED_BY": "CreatedBy", "AUTHOR": "CreatedBy",
    "PRIORITY": "Priority", "CRITICAL": "Critical", "MAXWAIT": "DaysKeepActive",
    "DOCLIB": "DocumentationFile", "DOCMEM": "DocumentationFile", "DUE_OUT": "DueOut",
    "SITE_STANDARD_NAME": "SiteStandard", "STAT_CAL": "StatisticsCalendar",
}  # fmt: skip
_WHEN = {
    "TIMEFROM": "FromTime", "TIMETO": "ToTime", "DAYSCAL": "MonthDaysCalendar",
    "WEEKSCAL": "WeekDaysCalendar", "CONFCAL": "ConfirmationCalendars", "DATE": "SpecificDates",
    "ACTIVE_FROM": "StartDate", "ACTIVE_TILL": "EndDate",
}  # fmt: skip
_WATCHER = {
    "FILE_PATH": "Path", "MIN_DET_SIZE": "MinimumSize", "INT_FILE_SEARCHES": "SearchInterval",
    "INT_FILESIZE_COMPARISON": "FileSizeInterval", "NUM_OF_ITERATIONS": "Iterations",
    "TIME_LIMIT": "TimeLimit", "FILESIZE_WILDCARD": "Wildcard", "START_TIME": "StartTime",
    "STOP_TIME": "StopTime", "MIN_AGE": "MinimalAge", "MAX_AGE": "MaximalAge",
}  # fmt: skip
_UNITS = {"M": "Minutes", "H": "Hours", "D": "Days"}
# Read below, or else the records that the database keeps of a definition.
_KNOWN = re.compile(
    rf"{'|'.join([*_RENAMED, *_WHEN, *MONTH_NAMES])}|(?:FOLDER|TABLE|SUB_FOLDER)_\w+|JOBNAME|NAME"
    r"|TASKTYPE|APPL_\w+|CYCLIC\w*|IND_CYCLIC|INTERVAL|MAX\w+|DAYS|WEEKDAYS|DAYS_AND_OR|SHIFT\w*"
    r"|\w+_RELATIONSHIP|USE_INSTREAM_JCL|PARENT_\w+|CREATION_\w+|CHANGE_\w+|\w*VERSION\w*|CM_VER"
    r"|JOBISN|REAL_\w+|LAST_UPLOAD|PLATFORM|TYPE|MODIFIED|USED_BY\w*|ENFORCE_VALIDATION|AUTOARCH"
    r"|SYSDB|REMOVEATONCE|DAYSKEEPINNOTOK|JOBS_IN_GROUP|RETEN_\w+|xmlns.*|xsi:.*"
)
_VARIABLES = ("VARIABLE", "AUTOEDIT2", "AUTOEDIT")
_CALENDARS = ("RULE_BASED_CALENDAR", "RULE_BASED_CALENDARS", "TAG", "TAG_NAMES")
_READ = {*_FOLDERS, *_VARIABLES, *_CALENDARS, "JOB", "INCOND", "OUTCOND", "ON"}


def translate(root: Element, file: str) -> Object:
    if root.tag not in ("DEFTABLE", "DEFJOB"):
        hint = "A Control-M export has <DEFTABLE>."
        if root.tag == "POWERMART":
            hint = "Use `filebell import powercenter`."
        raise refusal(file, root.line, f"<{root.tag}> is not from Control-M", hint)
    others = [child for child in root.children if child.tag not in ("JOB", *_FOLDERS)]
    pairs: list[tuple[str, Any]] = [(child.tag, Object((), child.line)) for child in others]
    if members := [_member(child, _order_method(child)) for child in _tops(root)]:
        pairs.append(("Jobs", members))
    return Object(pairs, root.line)


def _tops(root: Element) -> list[Element]:
    """An export of jobs has no folders, and each job names its own."""
    tops: dict[str | Element, Element] = {}
    for child in root.all("JOB", *_FOLDERS):
        name = next(filter(None, map(child.get, _HOMES)), "") if child.tag == "JOB" else ""
        if name:
            home = tops.setdefault(name, Element("FOLDER", {"FOLDER_NAME": name}, child.line))
            home.children.append(child)
        else:
            tops[child] = child
    return list(tops.values())


def _member(element: Element, order_method: str, inherits_days: bool = False) -> Object:
    is_job = element.tag == "JOB"
    names = ["FOLDER_NAME", "TABLE_NAME", "JOBNAME", "NAME"]
    if is_job or element.tag.startswith("SUB_"):
        names = ["JOBNAME", "MEMNAME", "SUB_FOLDER_NAME", *names]
    name = next(filter(None, map(element.get, names)), f"line {element.line}")
    when = _when(element, needs_days=is_job and not inherits_days)
    found = typed("Folder", element.line, Name=name, When=when, OrderMethod=order_method)
    for key, value in element.attributes.items():
        if key in _RENAMED:
            if value:
                found[_RENAMED[key]] = value
        elif value not in ("", "0", "N") and not _KNOWN.fullmatch(key):
            found[key] = value
    variables = [_variable(child) for child in element.all(*_VARIABLES)]
    found["Variables"] = [{key: value} for key, value in variables]
    found |= _reruns(element)
    if is_job:
        found |= _work(element, variables)
    else:
        has_days = bool(when.keys() & {"MonthDays", "RuleBasedCalendars"})
        inherits_days |= has_days and order_method == "Unstated"
        members = element.all("JOB", *_FOLDERS)
        found["Jobs"] = [_member(child, order_method, inherits_days) for child in members]
    for number, rule in enumerate(rules_of(element)):
        found[f"rule {number}"] = rule
    for child in element.children:
        if child.tag == "SHOUT":
            found[f"SHOUT {child.get('WHEN')}"] = typed(f"Notify:{child.get('WHEN')}", child.line)
        elif child.tag not in _READ and not child.tag.startswith("ADDITIONAL_"):
            found[child.get("NAME") or child.tag] = typed(child.tag, child.line)
    return found


def _order_method(element: Element) -> str:
    """An export leaves it out for a folder that is ordered by hand. So may a handwritten file."""
    method = element.get("FOLDER_ORDER_METHOD") or element.get("TABLE_USERDAILY")
    is_exported = element.attributes.keys() & {"REAL_FOLDER_ID", "REAL_TABLEID", "LAST_UPLOAD"}
    return {"SYSTEM": "Automatic", "": "Manual" if is_exported else "Unstated"}.get(method, method)


def _variable(element: Element) -> tuple[str, str]:
    name, _, value = element.get("EXP").partition("=")
    return element.get("NAME", name).removeprefix("%%"), element.get("VALUE", value)


def _work(job: Element, variables: list[tuple[str, str]]) -> dict[str, Any]:
    kind, application = job.get("TASKTYPE").lower(), job.get("APPL_TYPE") or "OS"
    if application.lower() == "filewatch":
        prefix = "FILEWATCH-"
        own = {
            k.upper().removeprefix(prefix): v for k, v in variables if k.upper().startswith(prefix)
        }
        own.pop("PATH", None)  # Holds only the words "Not in use for File Watcher jobs".
        mode = own.pop("MODE", "").strip().title() or "Create"
        entries = {_WATCHER.get(key, f"%%FileWatch-{key}"): value for key, value in own.items()}
        return {"Type": f"Job:FileWatcher:{mode}", "RunAsDummy": kind == "dummy", **entries}
    if application.upper() != "OS":
        return {"Type": f"Job:{application}"}
    if job.get("USE_INSTREAM_JCL").upper() == "Y" and kind in ("job", ""):
        return {
            "Type": "Job:EmbeddedScript",
            "Script": job.get("INSTREAM_JCL").replace("%4E", "\n"),
        }
    if kind in ("job", ""):
        kind = "command" if job.get("CMDLINE") and not job.get("MEMLIB") else "script"
    return {"Type": f"Job:{kind.title()}"}


def _when(element: Element, needs_days: bool) -> dict[str, Any]:
    get = element.get
    when: dict[str, Any] = {new: get(old) for old, new in _WHEN.items() if get(old)}
    if any(month in element.attributes for month in MONTH_NAMES):
        when["Months"] = [month for month in MONTH_NAMES if get(month) == "1"]
    calendars = element.all(*_CALENDARS)
    if get("DAYS") or get("WEEKDAYS") or needs_days:
        when |= {"MonthDays": get("DAYS") or "NONE", "WeekDays": get("WEEKDAYS") or "NONE"}
        when["DaysRelation"] = "AND" if get("DAYS_AND_OR").upper().startswith("A") else "OR"
    if calendars:
        relation = get("RULE_BASED_CALENDAR_RELATIONSHIP") or get("TAG_RELATIONSHIP")
        both = relation.upper().startswith("A") and (get("DAYS") or get("WEEKDAYS"))
        names = [calendar.get("NAME") or calendar.get("TAG_NAME") for calendar in calendars]
        when["RuleBasedCalendars"] = {
            "Relationship": "AND" if both else "OR",
            "Included": [name for name in names if not name.startswith("!")],
            "Excluded": [name[1:] for name in names if name.startswith("!")],
        } | {
            name.lstrip("!"): typed(
                "Calendar:RuleBased", each.line, When=_when(each, needs_days=True)
            )
            for name, each in zip(names, calendars, strict=True)
            if each.attributes.keys() & {"DAYS", "WEEKDAYS", *_WHEN}
        }
    return when


def _reruns(element: Element) -> dict[str, Any]:
    get = element.get
    interval = get("INTERVAL").strip().upper()
    pause = {"Every": interval.rstrip("MHD"), "Units": _UNITS.get(interval[-1:], "Minutes")}
    if get("CYCLIC").lower() not in ("1", "y", "true"):
        return {"RerunLimit": pause | {"Times": get("MAXRERUN")}} if element.tag == "JOB" else {}
    if get("CYCLIC_TYPE").upper() == "S":
        return {"RerunSpecificTimes": {"At": get("CYCLIC_TIMES_SEQUENCE").strip(",").split(",")}}
    if get("CYCLIC_TYPE").upper() == "V":
        return {"RerunIntervals": {}}
    origin = "End" if get("IND_CYCLIC").upper().startswith("E") else "Start"
    return {"Rerun": pause | {"From": origin, "Times": get("MAXRERUN")}}
