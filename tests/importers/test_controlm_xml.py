from random import Random

import pytest

from tests.support.exports import command, events, folder, on, tag, watcher

DAILY = {"DAYS": "ALL", "WEEKDAYS": "ALL", "DAYS_AND_OR": "A"}
# What an export adds to every job.
RECORDS = {
    "JOBISN": "3", "CREATION_DATE": "20260329", "MAXWAIT": "3", "MAXRERUN": "0", "CYCLIC": "0", "CYCLIC_TYPE": "C",
    "INTERVAL": "00001M", "IND_CYCLIC": "S", "CONFIRM": "0", "RETRO": "0", "MULTY_AGENT": "N", "SHIFT": "Ignore Job",
    "SHIFTNUM": "+00", "SYSDB": "1", "USE_INSTREAM_JCL": "N", "VERSION_OPCODE": "N", "IS_CURRENT_VERSION": "Y",
    "RULE_BASED_CALENDAR_RELATIONSHIP": "O", "PARENT_FOLDER": "F",
}  # fmt: skip


def job(name, *children, **attributes):
    usual = {"TASKTYPE": "Command", "CMDLINE": "true", **DAILY, **RECORDS}
    return tag("JOB", *children, JOBNAME=name, **usual | attributes)


def file_watch(name, *children, kind="VARIABLE", values=(), **attributes):
    values = {"FILE_PATH": "/in/a.csv", "PATH": "Not in use for File Watcher jobs", **dict(values)}
    variables = [tag(kind, NAME=f"%%FileWatch-{key}", VALUE=value) for key, value in values.items()]
    return job(
        name,
        *variables,
        *children,
        **{"TASKTYPE": "Job", "APPL_TYPE": "FileWatch", "CMDLINE": ""} | attributes,
    )


def table(*jobs, kind="FOLDER", **attributes):
    attributes = {
        "FOLDER_NAME": "F",
        "FOLDER_ORDER_METHOD": "SYSTEM",
        "REAL_FOLDER_ID": "7",
    } | attributes
    return tag("DEFTABLE", tag(kind, *jobs, **attributes))


@pytest.mark.parametrize("kind", ["VARIABLE", "AUTOEDIT2"])
def test_xml_gives_what_json_gives(controlm, kind):
    values = {
        "FILE_PATH": "%%DIR/a_*%%$ODATE..csv", "MODE": "CREATE", "MIN_DET_SIZE": "10", "INT_FILE_SEARCHES": "20",
        "INT_FILESIZE_COMPARISON": "2", "NUM_OF_ITERATIONS": "4", "TIME_LIMIT": "5", "FILESIZE_WILDCARD": "Y",
        "START_TIME": "NOW", "STOP_TIME": "2300", "MIN_AGE": "NO_MIN_AGE", "MAX_AGE": "2D",
    }  # fmt: skip
    xml = table(
        tag(kind, NAME="%%DIR", VALUE="/in"),
        file_watch("W", tag("OUTCOND", NAME="w", ODATE="ODAT", SIGN="+"), kind=kind, values=values,
                   NODEID="h", WEEKDAYS="1,2,3,4,5", TIMEFROM="1930"),
        tag("SUB_FOLDER", job(
            "L", tag("INCOND", NAME="w", ODATE="ODAT", AND_OR="A"), tag("OUTCOND", NAME="w", ODATE="ODAT", SIGN="-"),
            tag("AUTOEDIT", EXP="%%PARM1=%%ODATE"), tag("ON", tag("DOACTION", ACTION="OK"), STMT="*", CODE="NOTOK"),
            TASKTYPE="Job", MEMLIB="/opt", MEMNAME="load.sh", CMDLINE="", MAXRERUN="2", INTERVAL="00000M",
        ), JOBNAME="S"),
        kind="SMART_FOLDER",
    )  # fmt: skip
    same = folder(
        W=watcher(
            "/in/a_*%%$ODATE..csv", MinimumSize=10, SearchInterval=20, FileSizeInterval=2, Iterations=4, TimeLimit=5,
            Wildcard=True, StopTime="2300", MaximalAge="2D", Host="h", o=events("Add", "w"),
            When={"WeekDays": ["MON", "TUE", "WED", "THU", "FRI"], "FromTime": "1930"},
        ),
        L=command("/opt/load.sh %%ODATE", i=events("WaitFor", "w"), x=on("NOTOK", a={"Type": "Action:SetToOK"}),
                  RerunLimit={"Times": 2}),
    )  # fmt: skip
    workflow = controlm(xml).workflow
    assert workflow == controlm({"F": same}).workflow
    assert (workflow["schedule"], workflow.get("enabled")) == ("30 19 * * 1-5", None)


def test_conditions_with_or_and_on_failure(controlm):
    added = tag(
        "ON", tag("DOCOND", NAME="broke", ODATE="ODAT", SIGN="+"), STMT="*", CODE="COMPSTAT NE 0"
    )
    waits = [tag("INCOND", NAME=name, ODATE="ODAT", AND_OR="O") for name in ("broke", "b")]
    result = controlm(
        table(job("A", added), job("B", tag("OUTCOND", NAME="b", SIGN="ADD")), job("C", *waits))
    )
    assert result.tasks["C"] == {
        "shell": "true",
        "needs": {"A": "failed", "B": "succeeded"},
        "join": "any",
    }


def test_a_smart_folders_calendars(controlm):
    jobs = job("J", tag("RULE_BASED_CALENDARS", NAME="*"), DAYS="", WEEKDAYS="")
    calendar = tag("RULE_BASED_CALENDAR", NAME="Ends", WEEKDAYS="6,0", JAN="1", FEB="0", MAR="1")
    assert (
        controlm(table(jobs, calendar, kind="SMART_FOLDER")).workflow["schedule"] == "0 7 * 1,3 0,6"
    )


def test_a_folder_with_no_order_method(controlm):
    exported = controlm(table(job("J", WEEKDAYS="1"), FOLDER_ORDER_METHOD=""))
    assert "schedule" not in exported.workflow
    assert exported.says("its own would be 0 7 * * 1")
    typed = controlm(
        tag(
            "DEFTABLE",
            tag(
                "SMART_FOLDER", tag("JOB", JOBNAME="J", CMDLINE="x"), FOLDER_NAME="F", WEEKDAYS="1"
            ),
        )
    )
    assert (typed.workflow["schedule"], typed.workflow.get("enabled")) == ("0 7 * * 1", None)
    assert typed.says("no order method")


def test_an_export_of_jobs_keeps_their_folders(controlm):
    jobs = job("A", tag("OUTCOND", NAME="a", SIGN="+")), job("B", tag("INCOND", NAME="a"))
    result = controlm(tag("DEFJOB", *jobs, job("C", PARENT_FOLDER="")))
    assert list(result.workflows) == ["F", "C"]
    assert result.workflows["F"]["tasks"]["B"]["needs"] == ["A"]
    assert "enabled" not in result.text


def test_a_cyclic_watcher(controlm):
    first = file_watch("W", tag("OUTCOND", NAME="w", SIGN="+"), CYCLIC="1")
    result = controlm(table(first, job("L", tag("INCOND", NAME="w"), CYCLIC="1")))
    assert result.config["watches"]["F"]["match"] == "a.csv"
    assert "enabled" not in result.text


@pytest.mark.parametrize(
    ("member", "reason"),
    [
        (job("J", APPL_TYPE="FILE_TRANS", TASKTYPE="Dummy"), "Job:FILE_TRANS"),
        (job("J", DAYSCAL="BANK"), "the calendar BANK"),
        (job("J", OVERRIDE_PATH="/fix"), "OVERRIDE_PATH"),
        (job("J", tag("QUANTITATIVE", NAME="CPU", QUANT="1")), "CPU (QUANTITATIVE)"),
        (
            job("J", tag("ON", tag("DOACTION", ACTION="NOTOK"), STMT="*", CODE="*failed*")),
            "*failed*",
        ),
        (job("J", tag("ON", tag("DOFORCEJOB", NAME="X"), STMT="*", CODE="OK")), "DOFORCEJOB"),
        (file_watch("J", values={"MODE": "SIZE"}), "Job:FileWatcher:Size"),
        (file_watch("J", values={"COLOUR": "red"}), "%%FileWatch-COLOUR"),
    ],
)
def test_what_has_no_equivalent(controlm, member, reason):
    assert controlm(table(member)).is_disabled_for(reason)


def test_any_odd_attribute_still_gives_a_valid_file(controlm):
    rule = tag(
        "ON", tag("DOCOND", NAME="x", SIGN="+"), tag("DOACTION", ACTION="OK"), CODE="COMPSTAT=7"
    )
    first = file_watch(
        "W", tag("OUTCOND", NAME="w", SIGN="+"), rule, values={"MODE": "CREATE"}, CYCLIC="1"
    )
    waits = (
        tag("INCOND", NAME="w", ODATE="ODAT", AND_OR="O", OP="("),
        tag("INCOND", NAME="x", OP=")"),
    )
    second = job(
        "L", *waits, tag("RULE_BASED_CALENDAR", NAME="c", DAYS="1"), TIMEFROM="0100", TIMEZONE="UTC"
    )
    random, pieces = (
        Random(1),
        table(first, second, job("M", NODEID="h"), kind="SMART_FOLDER").split('"'),
    )
    for _ in range(150):
        changed = list(pieces)
        for place in random.sample(range(1, len(pieces), 2), 8):
            changed[place] = random.choice(
                ["", " ", "x" * 300, "{path}", "a&#10;b", "-1", "S", "31", *pieces[1::6]]
            )
        assert controlm('"'.join(changed)).workflows
