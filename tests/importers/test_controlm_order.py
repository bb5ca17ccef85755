import pytest

from tests.support.exports import command, events, flow, folder, on, watcher

CYCLIC = {"Rerun": {"Every": "2", "Units": "Minutes"}}


def needs(result):
    return {name: task["needs"] for name, task in result.tasks.items() if "needs" in task}


def test_events_with_or_and_failures(controlm):
    jobs = folder(
        A=command(o=events("Add", "a"), x=on("NOTOK", e={"Type": "Event:Add", "Event": "broke"})),
        B=command(o=events("Add", "b")),
        C=command(o=events("Add", "c")),
        Either=command(i=events("WaitFor", "a", "OR", "b"), d=events("Delete", "a")),
        Mixed=command(i=events("WaitFor", "a", "b", "OR", "c")),
        Mend=command(i=events("WaitFor", "broke", "(", "b", "OR", "c", ")")),
        Anyway=command(i=events("WaitFor", "a", "OR", "broke")),
    )
    result = controlm({"F": jobs})
    assert needs(result) == {
        "Either": ["A", "B"], "Mixed": ["Mixed (join)", "C"], "Mixed (join)": ["A", "B"],
        "Mend": {"A": "failed", "Mend (join)": "succeeded"}, "Mend (join)": ["B", "C"], "Anyway": {"A": "finished"},
    }  # fmt: skip
    assert [name for name, task in result.tasks.items() if "join" in task] == [
        "Either",
        "Mixed",
        "Mend (join)",
    ]
    assert "enabled" not in result.workflow


def test_subfolders_hold_back_their_jobs(controlm):
    inner = folder("SubFolder", Load=command(), Check=command(), order=flow("Load", "Check"))
    result = controlm(
        {"F": folder(EU=inner, US=inner, End=command(), order=flow("EU", "US", "End"))}
    )
    assert needs(result) == {
        "EU/Check": ["EU/Load"], "US/Load": ["EU/Load", "EU/Check"],
        "US/Check": ["EU/Load", "EU/Check", "US/Load"], "End": ["US/Load", "US/Check"],
    }  # fmt: skip


def test_a_flow_outside_any_folder_is_one_workflow(controlm):
    result = controlm({"A": watcher(), "B": command(), "C": command(), "order": flow("A", "B")})
    assert {name: list(each["tasks"]) for name, each in result.workflows.items()} == {
        "A": ["A", "B"],
        "C": ["C"],
    }
    assert result.workflows["A"]["tasks"]["B"]["needs"] == ["A"]


def test_an_event_from_another_folder_is_still_waited_for(controlm):
    export = {
        "F": folder(A=command(o=events("Add", "go"))),
        "G": folder(B=command(i=events("WaitFor", "go"))),
    }
    result = controlm(export)
    assert result.is_disabled_for("the event go comes from F/A")
    assert result.says("does not reach the workflow G")
    assert "enabled" not in result.workflows["F"]
    assert result.workflows["G"]["tasks"] == {
        "B": {"shell": "true", "needs": ["await go"]}, "await go": {"wait_event": "go"},
    }  # fmt: skip


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ({"B": command(i=events("WaitFor", {"Event": "a", "Date": "PREV"}))}, "a of PREV"),
        ({"B": command(i=events("WaitFor", {"Event": "a", "Date": "****"}))}, "an earlier day's"),
        ({"B": command(i=events("WaitFor", "a", "OR"))}, "events cannot be read"),
        ({"B": command(), "f": flow("Typo", "B")}, "Typo-TO-B is added by no job"),
        ({"f": flow("A", "Typo")}, "a flow leads to Typo"),
        ({"B": command(), "f": flow("A", "B", "A")}, "cyclic"),
        ({"B": command(), "f": flow("A", "B"), "g": flow("B", "A")}, "closes a loop"),
    ],
)
def test_order_that_cannot_be_kept(controlm, members, reason):
    assert controlm({"F": folder(A=command(o=events("Add", "a")), **members)}).is_disabled_for(
        reason
    )


@pytest.mark.parametrize(
    ("job", "schedule"),
    [
        ({}, "0 7 * * *"),
        ({"When": {"WeekDays": ["NONE"], "MonthDays": ["ALL"], "DaysRelation": "OR", "FromTime": "0130"}}, "30 1 * * *"),
        ({"When": {"WeekDays": ["MON", "TUE", "WED"], "MonthDays": ["NONE"], "FromTime": "2000", "ToTime": ">"}}, "0 20 * * 1-3"),
        ({"When": {"WeekDays": ["FRI", "SAT"], "FromTime": "0100"}}, "0 1 * * 0,6"),
        ({"When": {"MonthDays": [1, "15"], "Months": ["JAN", "JUL"]}}, "0 7 1,15 1,7 *"),
        ({"When": {"MonthDays": ["1"], "WeekDays": ["SUN"], "DaysRelation": "OR"}}, "0 7 1 * 0"),
        ({"When": {"FromTime": "0800", "ToTime": "0945"}, "Rerun": {"Every": "15"}}, "*/15 8,9 * * *"),
        ({"RerunSpecificTimes": {"At": ["0900", "1230"]}}, ["0 9 * * *", "30 12 * * *"]),
        ({"When": {"Schedule": "Never"}}, None),
        ({"When": {"WeekDays": ["NONE"], "MonthDays": ["NONE"]}}, None),
        ({"OrderMethod": "Manual"}, None),
    ],
)  # fmt: skip
def test_schedules(controlm, job, schedule):
    workflow = controlm({"J": command(**job)}).workflow
    assert (workflow.get("schedule"), workflow.get("enabled")) == (schedule, None)


def test_the_new_day_and_the_time_zone(controlm):
    job = command(When={"WeekDays": ["MON"], "FromTime": "0100"}, TimeZone="Europe/Rome")
    assert controlm({"J": job}).says("before the New Day at 07:00")
    workflow = controlm({"J": job}, new_day=0, timezone="UTC").workflow
    assert (workflow["schedule"], workflow["timezone"]) == ("0 1 * * 1", "Europe/Rome")


def test_calendars_that_the_export_defines(controlm):
    rule = {"Type": "Calendar:RuleBased", "When": {"WeekDays": ["MON", "FRI"]}}
    own = {
        "WeekDays": ["NONE"],
        "MonthDays": ["NONE"],
        "RuleBasedCalendars": {"Included": ["USE PARENT"]},
    }
    jobs = folder(
        When={"RuleBasedCalendars": {"Included": ["Ends"], "Ends": rule}}, J=command(When=own)
    )
    assert controlm({"F": jobs}).workflow["schedule"] == "0 7 * * 1,5"


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        ({"When": {"MonthDaysCalendar": "BANK"}}, "the calendar BANK"),
        ({"When": {"ConfirmationCalendars": {"Calendar": "BANK"}}}, "the calendar BANK"),
        ({"When": {"RuleBasedCalendars": {"Included": ["BANK"]}}}, "the calendar BANK"),
        ({"When": {"MonthDays": ["L1"]}}, "L1 in MonthDays"),
        ({"When": {"SpecificDates": ["03/01"]}}, "When.SpecificDates"),
        ({"When": {"MonthDays": ["13"], "WeekDays": ["FRI"]}}, "cron cannot express"),
        ({"When": {"MonthDays": ["31"], "Months": ["FEB"]}}, "cron cannot express"),
        ({"When": {"FromTime": "0900"}, "OrderMethod": "Manual"}, "not start before 09:00"),
    ],
)
def test_days_that_cannot_be_kept_give_no_schedule(controlm, job, reason):
    result = controlm({"J": command(**job)})
    assert result.is_disabled_for(reason)
    assert "schedule" not in result.workflow


@pytest.mark.parametrize(
    ("follower", "reason"),
    [
        ({"When": {"WeekDays": ["FRI"]}}, "fewer days"),
        ({"When": {"ToTime": "1200"}}, "latest start, 12:00"),
        ({"TimeZone": "EST"}, "time zone EST"),
        (CYCLIC, "cyclic apart"),
    ],
)
def test_a_follower_with_times_of_its_own(controlm, follower, reason):
    assert controlm(
        {"F": folder(A=command(), B=command(**follower), f=flow("A", "B"))}
    ).is_disabled_for(reason)


def test_a_later_start_is_slept_for(controlm):
    early, late = (command(When={"FromTime": time}) for time in ("2200", "0130"))
    result = controlm({"F": folder(A=early, B=late, f=flow("A", "B"))})
    assert result.workflow["schedule"] == "0 22 * * *"
    assert needs(result) == {"B": ["A", "until 01:30"]}
    assert result.tasks["until 01:30"] == {"sleep": "3h30m"}


def test_the_morning_after_the_last_of_the_month_is_slept_for(controlm):
    result = controlm({"J": command(When={"MonthDays": ["31"], "FromTime": "0100"})})
    assert (result.workflow["schedule"], result.tasks["until 01:00"]) == (
        "0 7 31 * *",
        {"sleep": "18h"},
    )


@pytest.mark.parametrize(("cycle", "order"), [(CYCLIC, "WAB"), ({}, "WABW")])
def test_a_cyclic_watcher_is_a_watch(controlm, cycle, order):
    first = watcher("/in/*.csv", Wildcard=True, MinimumSize="1KB", Host="h", **cycle)
    result = controlm(
        {"F": folder(W=first, A=command("a", Host="h"), B=command("b", Host="h"), f=flow(*order))}
    )
    assert result.config == {
        "actions": {"F": {"workflow": "F", "parameters": {"file": "{path}"}, "jobs": 1}},
        "watches": {"F": {
            "pool": "h", "paths": "/in", "match": "*.csv", "case_sensitive": True, "min_size": "1KB",
            "settle": "30s", "interval": "1m", "actions": ["F"],
        }},
        "workflows": {"F": {
            "parameters": {"file": ""}, "worker": "h", "tasks": {"A": {"shell": "a"}, "B": {"shell": "b", "needs": ["A"]}},
        }},
    }  # fmt: skip


def train(by_events, **starter):
    """Each job waits for the one before it, the watcher too, and a dummy sets them going."""
    if by_events:
        return folder(
            W=watcher(i=events("WaitFor", "b"), o=events("Add", "w"), **CYCLIC),
            B=command(i=events("WaitFor", "w"), o=events("Add", "b"), **CYCLIC),
            Go={"Type": "Job:Dummy", "o": events("Add", "b"), **starter},
        )
    first = events("Add", "back_from_F_folder_job_B_to_F_folder_job_W")
    return folder(
        Go={"Type": "Job:Dummy", "o": first, **starter},
        B=command(**CYCLIC), W=watcher(**CYCLIC), forth=flow("W", "B"), back=flow("B", "W"),
    )  # fmt: skip


@pytest.mark.parametrize("by_events", [False, True])
def test_a_train_of_cyclic_jobs_is_a_watch(controlm, by_events):
    result = controlm({"F": train(by_events)})
    assert (list(result.config["watches"]), result.tasks) == (["F"], {"B": {"shell": "true"}})
    assert "enabled" not in result.text
    late = controlm({"F": train(by_events, When={"FromTime": "0900"})})
    assert late.is_disabled_for("Go keeps to some days or hours")


def test_a_follower_that_was_not_cyclic(controlm):
    result = controlm({"F": folder(W=watcher(**CYCLIC), A=command(), f=flow("W", "A"))})
    assert result.says("it ran once a day")


def test_a_time_limit_that_is_set_to_ok_does_not_pass_for_a_file(controlm):
    def add(name):
        return {"Type": "Event:Add", "Event": name}

    first = watcher(
        TimeLimit=5, o=events("Add", "over"), found=on("0", a=add("found")),
        late=on("7", a={"Type": "Action:SetToOK"}, b=add("late")),
    )  # fmt: skip
    followers = {name: command(i=events("WaitFor", name)) for name in ("found", "late", "over")}
    result = controlm({"F": folder(W=first, **followers)})
    assert needs(result) == {"found": ["W"], "late": {"W": "failed"}, "over": {"W": "finished"}}
    assert "allow_failure" not in result.tasks["W"]
    assert "enabled" not in result.workflow


@pytest.mark.parametrize(
    ("deleter", "order", "is_harmless"),
    [("W", "", False), ("X", "", False), ("X", "WX", False), ("X", "LX", True), ("X", "XW", True)],
)
def test_deleting_an_event_that_another_job_awaits(controlm, deleter, order, is_harmless):
    jobs = folder(
        W=watcher(o=events("Add", "go")), L=command(i=events("WaitFor", "go")), X=command(), f=flow(*order),
    )  # fmt: skip
    jobs[deleter]["x"] = on("NOTOK", a={"Type": "Event:Delete", "Event": "go"})
    assert controlm({"F": jobs}).is_disabled_for("holds back another job") != is_harmless


def test_jobs_beside_a_watch_keep_their_schedule(controlm):
    result = controlm(
        {
            "F": folder(
                W=watcher(mode="Delete", **CYCLIC), A=command(), Other=command(), f=flow("W", "A")
            )
        }
    )
    assert result.config["watches"]["F/W"]["actions"] == {"deleted": ["F/W"]}
    assert {name: list(each["tasks"]) for name, each in result.workflows.items()} == {
        "F/W": ["A"],
        "F": ["Other"],
    }
    assert result.workflows["F"]["schedule"] == "0 7 * * *"


@pytest.mark.parametrize(
    ("first", "follower", "reason"),
    [
        (watcher("/in/a_%%$ODATE..csv"), command(), "of any date"),
        (watcher(When={"WeekDays": ["MON"]}), command(), "some days or hours"),
        (watcher(MinimalAge="2D", MaximalAge="1D"), command(), "maximum age of 1d is left out"),
        (watcher(StopTime="1800"), command(), "start and stop"),
        (watcher(), {"Type": "Job:Hadoop"}, "Job:Hadoop"),
        (
            watcher(x=on("NOTOK", e={"Type": "Event:Add", "Event": "late"})),
            command(i=events("WaitFor", "late")),
            "failure",
        ),
    ],
)
def test_a_watch_that_would_differ_is_disabled(controlm, first, follower, reason):
    order = {} if "i" in follower else {"f": flow("W", "A")}
    result = controlm({"F": folder(W=first | CYCLIC, A=follower, **order)})
    assert result.is_disabled_for(reason)
    assert result.config["watches"]["F"]["enabled"] is False
