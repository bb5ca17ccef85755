import subprocess
from itertools import product
from random import Random

import pytest

from filebell.errors import UsageError
from tests.support.exports import commands, link, powermart, tag, task, worklet


def alone(name, kind, *children, **options):
    return powermart(task(name, kind, *children, **options), link("Start", name))


def timer(kind="START_RELATIVE_TO_PREVIOUSTASK"):
    return tag("TIMER", tag("RECURRING", DAYS=0, HOURS=1, MINUTES=30), TIMERTYPE=kind)


def test_events_and_files(powercenter):
    export = powermart(
        task("file", "Event Wait", attributes={"File-Watch Name": "$PMSourceFileDir/$$Flag", "delete filewatch file": "YES"}),
        task("tell", "Event-Raise", attributes={"User Defined Event": "READY"}),
        task("hold", "Event Wait", attributes={"User Defined Event": "ready", "Enable Past Events": "NO"}),
        task("nap", "Timer", timer()),
        link("Start", "file"), link("Start", "hold"), link("file", "tell", "$FILE.status\r\n= SUCCEEDED"), link("hold", "nap"),
        tag("WORKFLOWEVENT", NAME="Ready"), tag("WORKFLOWVARIABLE", NAME="$$Flag", DEFAULTVALUE="go.flag"),
    )  # fmt: skip
    result = powercenter(
        export, values={"$PMSourceFileDir": "$PMRootDir/src", "pmrootdir": "/infa"}
    )
    assert result.workflows == {"wf": {"events": ["Ready"], "tasks": {
        "file": {"wait_file": {"path": "/infa/src/go.flag", "case_sensitive": True, "delete": True}},
        "hold": {"wait_event": "Ready"},
        "tell": {"raise": "Ready", "needs": ["file"]},
        "nap": {"sleep": "90m", "needs": {"hold": "finished"}},
    }}}  # fmt: skip
    assert result.says("raised before this wait begins now counts")
    assert powercenter(export).is_disabled_for("$PMSourceFileDir has no value")


@pytest.mark.parametrize(("strict", "printed", "code"), [("YES", "1\n", 3), ("NO", "1\n3\n", 0)])
def test_commands_run_in_order(powercenter, strict, printed, code):
    export = powermart(
        commands("c", "echo 1 # first", "exit 3", "echo 3", strict=strict), link("Start", "c")
    )
    made = powercenter(export).tasks["c"]
    ended = subprocess.run(["sh", "-c", made["shell"]], capture_output=True, text=True)
    assert (ended.stdout, ended.returncode, "allow_failure" in made) == (
        printed,
        code,
        strict == "NO",
    )


def test_a_session_in_a_reusable_worklet(powercenter):
    inner = task(
        "s_load", "Session", tag("SESSIONCOMPONENT", tag("TASK", NAME="post", TYPE="Command"))
    )
    shared = tag("WORKLET", task("Start", "Start"), inner, link("Start", "s_load"), NAME="wl")
    use = tag("TASKINSTANCE", NAME="eu", TASKNAME="wl", TASKTYPE="Worklet", REUSABLE="YES")
    result = powercenter(
        powermart(use, link("Start", "eu"), shared=shared, SERVER_DOMAINNAME="Dom")
    )
    assert list(result.tasks) == ["eu", "eu.s_load"]
    assert " ".join(result.tasks["eu.s_load"]["command"]) == (
        "pmcmd starttask -sv IS -d Dom -uv INFA_USER -pv INFA_PASSWORD -f SALES -w wf -wait eu.s_load"
    )


def test_sessions_that_may_run_at_once(powercenter):
    sessions = task("a", "Session"), task("b", "Session"), link("Start", "a")
    assert powercenter(powermart(*sessions, link("Start", "b"))).says("sessions may run at once")
    assert not powercenter(powermart(*sessions, link("a", "b"))).says("may run at once")


def test_a_default_is_not_trusted_without_the_workflows_parameter_file(powercenter, tmp_path):
    export = powermart(
        commands("c", "echo $$Dir"), link("Start", "c"), tag("WORKFLOWVARIABLE", NAME="$$Dir", DEFAULTVALUE="/dev"),
        tag("ATTRIBUTE", NAME="Parameter Filename", VALUE="/infa/prod.prm"),
    )  # fmt: skip
    assert powercenter(export).is_disabled_for("the workflow reads /infa/prod.prm")
    (file := tmp_path / "prod.prm").write_text("[Global]\n$$Other=1\n")
    assert powercenter(export, parameter_files=(str(file),)).tasks["c"] == {"shell": "echo /dev"}


def test_a_timer_from_the_start_of_the_run(powercenter):
    nap = task("nap", "Timer", timer("START_RELATIVE_TO_TOPLEVELPARENT"))
    tasks = powercenter(
        powermart(commands("a"), nap, link("Start", "a"), link("a", "nap", "Succeeded"))
    ).tasks
    assert (tasks["nap"], tasks["nap (clock)"]) == (
        {"sleep": 0, "needs": ["a", "nap (clock)"]},
        {"sleep": "90m"},
    )


def test_a_parameter_file(powercenter, tmp_path):
    (file := tmp_path / "values.prm").write_bytes(
        b"\xef\xbb\xbf[Global]\r\n$$A=global\r\n$$B=global\r\n$$C=global\r\n; a comment\r\n\r\n[SALES.WF:wf]\r\n$$b=a=b\r\n"
        b"[sales.WF:wf.WT:w]\r\n$$A=inner\r\n[SALES.WF:other]\r\n$$A=other\r\n[Service:IS]\r\n$PMRootDir=/infa\r\n"
    )
    echo = commands("c", "echo $$A $$B $$C $PMRootDir $PMWorkflowName $HOME")
    export = powermart(
        echo, worklet("w", echo, link("Start", "c")), link("Start", "c"), link("Start", "w")
    )
    tasks = powercenter(export, parameter_files=(str(file),), values={"C": "set"}).tasks
    assert tasks["c"]["shell"] == "echo global a=b set /infa wf $HOME"
    assert tasks["w.c"]["shell"] == "echo inner a=b set /infa wf $HOME"
    file.write_text("[Global]\n$$A\n")
    with pytest.raises(UsageError, match="line 2"):
        powercenter(export, parameter_files=(str(file),))


@pytest.mark.parametrize(
    ("export", "reason"),
    [
        (
            alone("t", "Email", instance={"FAIL_PARENT_IF_INSTANCE_FAILS": "NO"}),
            "the task type Email",
        ),
        (alone("t", "Event Wait", attributes={"Watched File": "/a"}), "'Watched File' is unknown"),
        (alone("t", "Timer", timer("START_ABSOLUTE")), "date and time"),
        (alone("t", "Command"), "no command"),
        (powermart(task("t", "Session"), link("Start", "t"), NAME="{run}"), "braces in {run}"),
        (
            powermart(
                tag("TASKINSTANCE", NAME="t", TASKNAME="x", TASKTYPE="Worklet"), link("Start", "t")
            ),
            "x, is not in",
        ),
    ],
)
def test_an_unknown_task_fails(powercenter, export, reason):
    result = powercenter(export)
    assert result.is_disabled_for(reason)
    assert list(result.tasks["t"]) == ["fail"]


@pytest.mark.parametrize(
    "condition",
    ["$a.TgtSuccessRows > 0", "$a.Status = ABORTED", "($a.Status = FAILED", "$z.Status = FAILED"],
)
def test_an_unknown_condition_holds_its_task_back(powercenter, condition):
    result = powercenter(
        powermart(commands("a"), commands("b"), link("Start", "a"), link("a", "b", condition))
    )
    assert result.is_disabled_for(condition)
    assert result.tasks["b"]["needs"] == ["a to b"]
    assert "fail" in result.tasks["a to b"]


@pytest.mark.parametrize(
    ("options", "every", "schedule"),
    [
        ("RECURRING", {"DAYS": 1}, "30 12 * * *"),
        ("RECURRING", {"DAYS": 7}, "30 12 * * 5"),
        ("RECURRING", {"MINUTES": 15}, "*/15 * * * *"),
        ("RECURRING", {"HOURS": 8}, "30 4,12,20 * * *"),
        ("RECURRING", {"HOURS": 5}, None),
        ("RUNONCE", {}, None),
    ],
)
def test_schedules(powercenter, options, every, schedule):
    start = tag("STARTOPTIONS", STARTDATE="9/28/2018", STARTTIME="12:30")
    info = tag(
        "SCHEDULEINFO",
        start,
        tag("SCHEDULEOPTIONS", tag("RECURRING", **every), SCHEDULETYPE=options),
    )
    export = powermart(
        commands("a"),
        link("Start", "a"),
        shared=tag("SCHEDULER", info, NAME="S"),
        SCHEDULERNAME="S",
    )
    workflow = powercenter(export).workflow
    assert (workflow.get("schedule"), workflow.get("enabled", True)) == (schedule, bool(schedule))


def test_a_worklet_that_holds_itself_is_refused(powercenter):
    use = tag("TASKINSTANCE", NAME="w", TASKNAME="w", TASKTYPE="Worklet")
    with pytest.raises(UsageError, match="holds itself"):
        powercenter(powermart(use, shared=tag("WORKLET", use, NAME="w")))


def random_flow(random, depth):
    """Each node is a name, whether its links are ANDed, those links, whether it is vital, and a worklet's own flow."""
    nodes = []
    for number in range(random.randint(1, 3)):
        earlier = random.sample(nodes, random.randint(0, len(nodes)))
        links = [
            (node[0], random.choice(["", "Succeeded", "Succeeded", "Failed"])) for node in earlier
        ]
        inner = random_flow(random, depth - 1) if depth and random.random() < 0.4 else None
        nodes.append(
            (
                f"t{number}",
                random.random() < 0.6,
                links or [("Start", "")],
                random.random() < 0.7,
                inner,
            )
        )
    return nodes


def as_xml(nodes):
    for name, is_and, links, is_vital, inner in nodes:
        flags = {"TREAT_INPUTLINK_AS_AND": is_and, "FAIL_PARENT_IF_INSTANCE_FAILS": is_vital}
        flags = {key: "YES" if value else "NO" for key, value in flags.items()}
        yield worklet(name, *as_xml(inner), **flags) if inner else commands(name, **flags)
        yield from (link(source, name, status) for source, status in links)


def run_there(nodes, failing, ran, prefix=""):
    ended, outcome = {"Start": "Succeeded"}, "Succeeded"
    for name, is_and, links, is_vital, inner in nodes:
        if (all if is_and else any)(
            source in ended and status in ("", ended[source]) for source, status in links
        ):
            if inner:
                ended[name] = run_there(inner, failing, ran, f"{prefix}{name}.")
            else:
                ran.add(prefix + name)
                ended[name] = "Failed" if prefix + name in failing else "Succeeded"
            outcome = ended[name] if is_vital and ended[name] == "Failed" else outcome
    return outcome


def run_here(tasks, failing):
    ended = {}
    for _, (name, made) in product(tasks, tasks.items()):
        needs = made.get("needs", [])
        needs = dict.fromkeys(needs, "succeeded") if isinstance(needs, list) else needs
        met = [
            other in ended and wanted in ("finished", ended[other])
            for other, wanted in needs.items()
        ]
        if (any if "join" in made else all)(met):
            ended[name] = (
                "failed" if name in failing and "allow_failure" not in made else "succeeded"
            )
    return {name for name in ended if "shell" in tasks[name]}


@pytest.mark.parametrize("seed", range(6))
def test_the_same_tasks_run_whichever_fail(powercenter, seed):
    random = Random(seed)
    for _ in range(10):
        nodes = random_flow(random, depth=2)
        tasks = powercenter(powermart(*as_xml(nodes))).tasks
        for _ in range(12):
            failing = {
                name for name, made in tasks.items() if "shell" in made and random.random() < 0.3
            }
            run_there(nodes, failing, ran := set())
            assert run_here(tasks, failing) == ran


def test_what_follows_a_worklet_waits_for_all_of_it(powercenter):
    inner = worklet(
        "w",
        commands("a"),
        commands("b"),
        commands("c"),
        link("Start", "a"),
        link("Start", "c"),
        link("a", "b", "Succeeded"),
    )
    tasks = powercenter(
        powermart(inner, commands("z"), link("Start", "w"), link("w", "z", "Succeeded"))
    ).tasks
    assert sorted(tasks["z"]["needs"]) == ["w.b", "w.c"]


def test_a_disabled_task_is_passed_over(powercenter):
    export = powermart(
        commands("off", ISENABLED="NO"), commands("a"), commands("b"), commands("c"), link("Start", "off"),
        link("off", "a"), link("off", "b", "Succeeded"), link("off", "c", "$off.Status = SUCCEEDED or $off.Status = DISABLED"),
    )  # fmt: skip
    assert run_here(powercenter(export).tasks, failing=()) == {"a", "c"}
