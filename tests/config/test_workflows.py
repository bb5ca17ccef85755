"""What the keys of a workflow mean, and how a wrong one is reported."""

import json

import pytest

from filebell.config.actions import Run
from filebell.config.connections import Secret
from filebell.config.problems import BadDefinition
from filebell.config.workflows import Fail, Raise, Sleep, WaitEvent
from filebell.errors import UsageError
from filebell.operations.definitions import restore, snapshot

SITE = """\
connections: {acme: {url: "sftp://me@acme/base", password: first}}
actions:
  hook: {http: "https://erp.example", secret: hunter2}
  show: {shell: "echo {region}"}
  again: {workflow: w}
workflows:
  w:
    parameters: {region: eu}
    events: loaded
"""


def workflow(defined, tasks, more=""):
    return defined.read(f"{SITE}    tasks: {{{tasks}}}\n    {more}").workflows["w"]


def test_each_kind_of_task(defined):
    found = workflow(
        defined,
        "a: {command: [x, '{region}'], worker: w2}, b: {action: hook, needs: a}, c: {raise: loaded, needs: [a, b], join: any},"
        "d: {wait_event: loaded, timeout: 1m}, e: {sleep: 0, allow_failure: true}, f: {fail: why, needs: {e: Failed}}",
        "day_starts: 07:30",
    )
    a, b, c, d, e, f = found.tasks.values()
    assert (a.work.name, a.work.settings, a.worker) == ("w/a", Run(("x", "{region}")), "w2")
    assert (b.work.name, b.needs, c.join) == ("hook", {"a": "succeeded"}, "any")
    assert [t.work for t in (c, d, e, f)] == [
        Raise("loaded"),
        WaitEvent("loaded", 60),
        Sleep(0),
        Fail("why"),
    ]
    assert (e.allow_failure, f.needs, found.day_starts) == (True, {"e": "failed"}, 27000)


@pytest.mark.parametrize(
    ("written", "path", "options"),
    [
        ("'in/{region}_{date:%Y/%m}.csv'", "@/in/{region}_{date:%Y/%m}.csv", {}),
        ("{path: in/, match: '*.a', move_to: done}, timeout: 5m", "@/in/", {"match": ["*.a"], "move_to": "@/done", "timeout": "5m"}),
        ("{path: '{region}/a', stop: 0630, min_size: '{region}'}", "{region}/a", {"stop": "0630", "min_size": "{region}"}),
        ("{path: a, connection: acme, move_to: done, marker: '{name}.ok'}", "sftp://me@acme/base/a", {"move_to": "done", "marker": "{name}.ok"}),
    ],
)  # fmt: skip
def test_a_wait_keeps_its_placeholders(defined, written, path, options):
    wait = workflow(defined, f"a: {{wait_file: {written}}}").tasks["a"].work
    found = json.dumps([wait.paths, wait.options]).replace(str(defined.folder), "@")
    assert json.loads(found) == [[path], options]
    assert [c.name for c in wait.connections] == ["acme"] * path.startswith("sftp")


def test_preconditions(defined):
    written = "precondition: [/a, {path: /b, enabled: false}, {path: /c, timeout: 1h}]"
    found = workflow(defined, "a: {command: [x, '{precondition.path}']}", written).preconditions
    assert [(wait.paths, wait.options) for wait in found] == [
        (("/a",), {}),
        (("/c",), {"timeout": "1h"}),
    ]


@pytest.mark.parametrize(
    ("tasks", "words"),
    [
        ("", "tasks: it has no task"),
        ("a: {needs: []}", "tasks.a: it needs one of"),
        ("a: {sleep: 1, action: hook}", "exclude each other"),
        ("a: {action: hook, retries: 2}", "a.retries: not for action"),
        ("a: {shell: x, timeout: 0}", "cannot be 0"),
        ("a: {action: hok}", "did you mean 'hook'?"),
        ("a: {raise: loded}", "unknown event 'loded'; did you mean 'loaded'?"),
        ("a: {wait_event: x}", "unknown event"),
        ("first: {sleep: 1}, a: {sleep: 1, needs: frist}", "a.needs: unknown task 'frist'; did you mean 'first'?"),
        ("a: {sleep: 1}, b: {sleep: 1, needs: {a: done}}", "choose from succeeded, failed, finished"),
        ("a: {sleep: 1, needs: a}", "cycle: a > a"),
        ("a: {sleep: 1, needs: b}, b: {sleep: 1, needs: c}, c: {sleep: 1, needs: a}", "cycle: a > b > c > a"),
        ("a: {action: again}", "would start itself: w > w"),
        ("a: {action: show}", 'a.action: {region} inside script text would run a file\'s name as code; write "$FILEBELL_REGION"'),
        ("a: {shell: 'mkdir {date:%Y}'}", "inside script text"),
        ("(precondition): {sleep: 0}", "leave the brackets out"),
        ("a: {wait_file: a}, b: {shell: 'cat {a.path}', needs: a}", '"$FILEBELL_A_PATH"'),
        ("a: {wait_file: a}, b: {command: [cat, '{a.path}']}", "{a.path} is of no earlier task"),
        ("a: {sleep: 1}, b: {wait_file: '{a.path}.ok', needs: a}", "not of a wait_file task"),
        ("flag: {wait_file: a}, b: {command: [cat, '{flg.path}'], needs: flag}", "did you mean 'flag'?"),
        ("a: {wait_file: 'in/{regoin}.csv'}", "did you mean 'region'?"),
        ("a: {wait_file: 'in/*/a.csv'}", "only the last part"),
        ("a: {wait_file: {path: '*.csv', match: a}}", "says which files already"),
        ("a: {wait_file: {path: a, delete: true, move_to: b}}", "move_to and delete exclude each other"),
        ("a: {wait_file: {path: a, stop: hunter2}}", "not a time"),
        ("a: {wait_file: {path: a, timeout: 1}, timeout: 2}", "has a timeout too"),
        ("a: {wait_file: {path: a, password: hunter2}}", "unknown key 'password'"),
    ],
)  # fmt: skip
def test_a_wrong_task(defined, tasks, words):
    [error] = defined.errors(f"{SITE}    tasks: {{{tasks}}}")
    assert error.startswith("10: workflows.w.tasks")
    assert words in error


@pytest.mark.parametrize("name", ["home", "Token", "store", "password", "KEY", "config"])
def test_no_parameter_becomes_a_setting(defined, name):
    [error] = defined.errors(
        f"workflows: {{w: {{parameters: {{{name}: x}}, tasks: {{a: {{sleep: 0}}}}}}}}"
    )
    assert f"FILEBELL_{name.upper()} is a setting" in error


def test_the_parameters_that_a_start_brings(defined):
    site = "actions: {go: {workflow: w, parameters: {%s: '{path}'}}}\nworkflows: {w: {parameters: {region: eu}, tasks: {a: {shell: %s}}}}"
    assert defined.read(site % ("file", "cat")).actions["go"].settings.parameters == {
        "file": "{path}"
    }
    assert "did you mean 'region'?" in defined.errors(site % ("regoin", "cat"))[0]
    assert '"$FILEBELL_FILE"' in defined.errors(site % ("file", "'cat {file}'"))[0]


def test_links_that_a_workflow_announces_forbid_deleting(defined):
    [error] = defined.errors(
        f"{SITE}    tasks: {{a: {{kafka: k}}}}\nwatches: {{x: {{paths: in, actions: again, after: delete}}}}"
    )
    assert "watches.x.after: the action 'w/a' announces links" in error


def test_limits_that_nothing_can_meet_keep_a_workflow_disabled(defined):
    tasks = "tasks: {a: {wait_file: {path: a, min_age: 2h, max_age: 1h}}}"
    defined.apply(f"workflows: {{w: {{enabled: false, {tasks}}}}}")
    with pytest.raises(BadDefinition, match="no file can be"):
        defined.switch(["w"], True, "workflows")


def test_a_long_chain_of_tasks(defined):
    last = 5000
    tasks = {f"t{n}": {"sleep": 0, "needs": f"t{n - 1}"} for n in range(1, last)}
    tasks["t0"] = {"wait_file": "a"}
    tasks[f"t{last}"] = {"command": ["cat", "{t0.path}"], "needs": f"t{last - 1}"}
    defined.save("workflows", "w", {"tasks": tasks})
    tasks["t0"]["needs"] = f"t{last}"
    with pytest.raises(BadDefinition, match="in a cycle") as caught:
        defined.save("workflows", "w", {"tasks": tasks}, 1)
    assert len(str(caught.value)) < 300


def test_a_run_keeps_its_definition_and_takes_new_logins(defined):
    tasks = "    tasks: {a: {action: hook}, b: {wait_file: {path: a, connection: acme}}}"
    defined.apply(SITE + tasks)
    began = defined.load().workflows["w"]
    kept = json.dumps(snapshot(defined.load(), ("workflows", "w")))
    assert "hunter2" not in kept
    defined.apply(SITE.splitlines()[0].replace("first", "second"))
    restored = restore(json.loads(kept), defined.load(), defined.keyring)
    assert restored.tasks["a"] == began.tasks["a"]
    assert restored.tasks["b"].work.connections[0].password == Secret("text", "second")
    defined.apply("{}")
    with pytest.raises(UsageError, match="unknown connection 'acme'"):
        restore(json.loads(kept), defined.load(), defined.keyring)
