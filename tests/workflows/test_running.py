"""Runs in a real service, driven by the command line and the API."""

import os
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from filebell.ledger import run_schedules
from filebell.ledger.store import Ledger
from tests.support.runs import Run, held, note, states
from tests.support.servers.sftp import OpenSsh
from tests.support.site import lines, tree, until


def is_alive(pid):
    return os.path.exists(f"/proc/{pid}")


def test_branches_wait_for_each_other_and_for_a_file(any_store, site):
    served = site.serve("""
        actions:
          page: {shell: 'echo page >> trace'}
        workflows:
          nightly:
            parameters: {region: eu, day: "{date:%Y%m%d}"}
            timezone: Pacific/Kiritimati
            day_starts: "23:59"
            events: [loaded]
            tasks:
              load: {shell: 'echo "load $FILEBELL_REGION $FILEBELL_DAY" >> trace; echo 3 rows'}
              announce: {raise: loaded, needs: [load]}
              hold: {wait_event: loaded, timeout: 1h}
              flag: {wait_file: {path: "inbox/{region}-*.flag", delete: true}}
              pause: {sleep: 50ms}
              report:
                command: [sh, -c, 'echo "$@" $FILEBELL_FLAG_PATH >> trace', sh, "{flag.path}", "{run}", "{today:%Y}"]
                needs: [hold, flag, pause]
              alert: {action: page, needs: {load: failed}}
    """)
    run = Run(served, site.run("start", "nightly", "-p", "region=us").stdout.strip())
    run.task("hold", "succeeded")
    run.task("flag", "waiting", f"no file matches {site.inbox}/us-*.flag")
    [listed] = site.json("runs", "--json")
    assert (listed["id"], listed["state"]) == (run.id, "waiting")
    assert "flag: no file matches" in site.run("runs").stdout

    flag = site.drop("us-1.flag")
    ended = run.ends()
    started = datetime.fromisoformat(ended["started"]).astimezone(ZoneInfo("Pacific/Kiritimati"))
    day = started - timedelta(hours=23, minutes=59)
    assert lines("trace") == [f"load us {day:%Y%m%d}", f"{flag} {run.id} {started:%Y} {flag}"]
    assert tree(site.inbox) == {}
    assert ended["tasks"]["alert"]["state"] == "skipped"
    shown = site.run("runs", run.id).stdout
    assert "| 3 rows" in shown
    assert "load succeeded" in shown
    assert served.stop() == 0


def test_failing_alerting_rerunning_and_cancelling(site):
    tasks = {
        "first": note("first"),
        "load": {"shell": "echo load >> trace; echo no table; test -e mended", "retries": 1, "needs": ["first"]},
        "last": note("last") | {"needs": ["load"]},
    }  # fmt: skip
    config = {
        "actions": {"page": note("$FILEBELL_ERROR")},
        "workflows": {
            "fragile": {"tasks": tasks, "on_failure": ["page"]},
            "long": {"events": ["go"], "tasks": {"a": held("a"), "b": held("b"), "c": {"wait_event": "go"}}},
            "slow": {"tasks": {"a": {"command": ["sleep", "60"], "timeout": "50ms"}}},
            "outer": {"tasks": {"inner": {"workflow": "long"}}},
            "off": {"enabled": False, "tasks": {"a": note("never")}},
        },
    }  # fmt: skip
    served = site.serve(config)
    ended = site.run("start", "fragile", "--wait", code=1)
    run = Run(served, ended.stdout.strip())
    story = f"the run {run.id} of fragile failed: the task load failed: exit 1"
    assert story in ended.stderr
    run.task("(on_failure page)", "succeeded")
    assert lines("trace") == ["first", "load", "load", story]
    served.says(story)
    assert [line["message"] for line in served.api.get("/log").json()["items"]].count(story) == 1

    tasks["last"] = note("of the new definition") | {"needs": ["load"]}
    assert served.reload(config)
    (site.root / "mended").touch()
    site.run("rerun", run.id, "--wait")
    assert lines("trace")[4:] == ["load", "last"]
    assert "succeeded" in run.do("rerun", 409)["error"]

    outer = Run.start(served, "outer")
    pids = [until(lambda name=name: lines(f"{name}.pid"))[0] for name in "ab"]
    inner = Run(served, outer.now()["tasks"]["inner"]["child"])
    site.run("cancel", outer.id)
    until(lambda: not any(map(is_alive, pids)))
    assert set(states(inner.ends("cancelled")).values()) == {"cancelled"}
    (site.root / "a.go").touch()
    (site.root / "b.go").touch()
    outer.do("rerun")
    inner.task("c", "waiting", "waiting for the event go")
    assert "1 run" in site.run("raise", "go").stderr
    outer.ends()

    assert "a timeout after" in Run.start(served, "slow").ends("failed")["detail"]
    assert "disabled" in site.run("start", "off", code=2).stderr
    assert "Did you mean 'slow'?" in site.run("start", "slo", code=2).stderr
    assert "has no value" in site.run("start", "slow", "-p", "x", code=2).stderr
    assert served.api.post("/runs/raise", json={"event": "go"}).status_code == 409
    assert served.api.get("/runs/nope").status_code == 404
    for bad in ({"store": "x"}, {"Store.file": "x"}, {"a b": "x"}, {"a": "x" * 40_000}):
        assert (
            served.api.post("/runs", json={"workflow": "slow", "parameters": bad}).status_code
            == 422
        )
    first = served.api.get("/runs", params={"limit": 3}).json()
    rest = served.api.get("/runs", params={"cursor": first["next"]}).json()
    assert [r["workflow"] for r in first["items"] + rest["items"]] == [
        "slow",
        "long",
        "outer",
        "fragile",
    ]


def test_preconditions(site):
    served = site.serve("""
        actions:
          page: {shell: 'echo "$FILEBELL_ERROR" >> trace'}
        workflows:
          once:
            precondition: [{path: inbox/a.csv, settle: 100ms, delete: true}, {path: inbox/b.csv, settle: 0}, {path: c, enabled: false}]
            on_skip: page
            tasks:
              load: {shell: 'echo "$FILEBELL_PRECONDITION_PATH" >> trace'}
          patient:
            precondition: {path: inbox/late.csv, timeout: 1h}
            tasks:
              load: {command: ["true"]}
    """)
    a = site.write("a.csv")
    run = Run.start(served, "once")
    reason = f"its precondition was not met: no file matches {site.inbox}/b.csv"
    assert run.ends("skipped")["detail"] == reason
    assert until(lambda: lines("trace")) == [f"the run {run.id} of once was skipped: {reason}"]
    assert a.exists()

    site.write("b.csv")
    run.do("rerun")
    run.ends()
    assert lines("trace")[1:] == [str(a)]
    assert list(tree(site.inbox)) == ["b.csv"]

    run = Run.start(served, "patient")
    run.task("(precondition)", "waiting", "no file matches")
    assert run.now()["tasks"]["load"]["detail"] == "after the precondition"
    site.drop("late.csv")
    run.ends()


def test_a_file_is_put_away_only_when_its_run_has_succeeded(any_store, site):
    config = {
        "actions": {"close": {"workflow": "close", "parameters": {"file": "{path}", "key1": "{name}"}}},
        "watches": {
            "in": {"paths": "inbox", "settle": 0, "actions": ["close"], "after": {"move": "done"}, "after_failure": {"move": "failed"}}
        },
        "workflows": {
            "close": {
                "events": ["go"],
                "tasks": {
                    "first": {"command": ["sh", "-c", 'printf "%s\\n" "$1" >> trace', "sh", "{key1}"]},
                    "check": {"command": ["grep", "-q", "good", "{file}"], "needs": ["first"]},
                    "hold": {"wait_event": "go", "needs": ["check"]},
                    "keep": {"copy": "copies", "needs": ["hold"]},
                },
            }
        },
    }  # fmt: skip
    served = site.serve(config)
    odd = "-rf $(touch x) {run} *\udcff.csv"
    site.drop(odd, b"bad")
    [run] = Run.all(served, 1)
    run.ends("failed")
    until(lambda: list(tree("failed")) == [odd])
    [event] = until(lambda: served.api.get("/events", params={"state": "failed"}).json()["items"])
    assert (
        event["attempts"][0]["error"]
        == f"the run {run.id} of close, which failed: the task check failed: exit 1"
    )

    (site.root / "failed" / odd).write_bytes(b"good now")
    run.do("rerun")
    run.task("hold", "waiting")
    assert served.stop() == 0
    assert tree("done") == {}
    site.run("raise", "go", "--run", run.id)
    config["workflows"]["close"]["enabled"] = False
    run.served = served = site.serve(config)
    run.ends()
    until(lambda: tree("done") == tree("copies") == {odd: b"good now"})
    assert lines("trace") == [f"./{odd}"]

    site.drop("b.csv", b"good")
    served.says("the workflow close being disabled")
    config["workflows"]["close"]["enabled"] = True
    assert served.reload(config)
    _, second = Run.all(served, 2)
    second.do("raise", event="go")
    until(lambda: "b.csv" in tree("done"))
    assert len(Run.all(served, 2)) == 2


def test_work_waits_for_its_worker(any_store, site):
    where = 'echo "$FILEBELL_NAME $WHERE $(cat "${FILEBELL_PATH:-/dev/null}")" >> trace'
    served = site.serve(
        {
            "actions": {"book": {"shell": where, "worker": "finance"}},
            "watches": {"in": {"paths": "inbox", "settle": 0, "actions": ["book"], "after": "delete"}},
            "workflows": {
                "close": {"tasks": {"here": {"shell": where}, "there": {"action": "book", "needs": ["here"]}}}
            },
        },
        env={"WHERE": "plain"},
    )  # fmt: skip
    site.drop("a.csv", b"one")
    run = Run.start(served, "close")
    why = "no node with the worker finance is up; start `filebell serve --worker finance`"
    assert run.task("there", "queued")["detail"] == why
    until(lambda: site.status()["problems"] == [f"1 task waiting: {why}"])
    assert f"! workflows: 1 task waiting: {why}" in site.run("status").stdout
    site.drop("a.csv", b"another")

    site.serve(None, "--worker", "finance", "--pool", "other", env={"WHERE": "finance"})
    run.ends()
    until(lambda: not tree(site.inbox))
    assert sorted(lines("trace")) == [" finance ", " plain ", "a.csv finance another"]
    assert len(Run.all(served, 1)) == 1


def test_a_file_on_a_server_and_a_wait_beside_it(site):
    with OpenSsh() as server:
        folder = server.folder()
        tasks = {
            "flag": {"wait_file": {"path": "{path}.ok", "settle": 0, "interval": "50ms", "move_to": "seen"}},
            "load": {"command": ["cp", "{local}", "loaded"], "needs": ["flag"]},
        }  # fmt: skip
        watch = {"paths": folder.url(), "match": "*.csv", "settle": 0, "interval": "50ms"}
        folder.put("a*.csv", b"rows")
        folder.put("ab.csv.ok")
        served = site.serve(
            {
                "connections": {"acme": {"url": folder.url(), **server.settings()}},
                "actions": {"close": {"workflow": "close"}},
                "watches": {"in": watch | {"actions": ["close"], "after": "delete"}},
                "workflows": {"close": {"tasks": tasks}},
            }
        )
        [run] = Run.all(served, 1)
        run.task("flag", "waiting", "no file matches")
        folder.put("a*.csv.ok")
        assert run.ends()["tasks"]["flag"]["path"] == f"{folder.url()}/seen/a*.csv.ok"
        assert (site.root / "loaded").read_bytes() == b"rows"
        until(lambda: sorted(tree(folder.path)) == ["ab.csv.ok", "seen/a*.csv.ok"])
        assert served.stop() == 0


def test_two_nodes_start_a_missed_run_once(site):
    tasks = {"load": {"command": ["sh", "-c", 'echo "$1" >> trace', "sh", "{date:%m-%d %R}"]}}
    config = {
        "workflows": {
            "yearly": {
                "schedule": "7 5 29 2 *",
                "timezone": "Asia/Tokyo",
                "overlap": "allow",
                "tasks": tasks,
            }
        }
    }
    first, _ = site.serve(config), site.serve(None)
    with Ledger(site.root / "home") as ledger:
        [(rule, due)] = ledger.read(run_schedules.read_all).values()
        ledger.write(run_schedules.put, "yearly", rule, due - 4 * 1461 * 86400)
    Run.start(first, "yearly").ends()  # Any change makes the nodes look again.
    [scheduled] = [run for run in Run.all(first, 2) if run.now()["trigger"] == "schedule"]
    scheduled.ends()
    assert lines("trace").count("02-29 05:07") == 1


def test_many_waits_are_told_of_their_files(site):
    flag = {"wait_file": {"path": "inbox/{n}.flag", "interval": "1h"}}
    served = site.serve({"workflows": {"close": {"tasks": {"flag": flag}}}})
    runs = [Run.start(served, "close", n=number) for number in range(40)]
    for run in runs:
        run.task("flag", "waiting", "no file matches")
    for number in range(40):
        site.drop(f"{number}.flag")
    for run in runs:
        run.ends()


def test_new_definitions_are_in_effect_when_the_log_says_reloaded(site):
    def config(words):
        return {
            "actions": {"close": {"workflow": "close"}},
            "watches": {"in": {"paths": "inbox", "settle": 0, "actions": ["close"]}},
            "workflows": {"close": {"tasks": {"a": note(words)}}},
        }

    served = site.serve(config("first"))
    for number in range(3):
        assert served.reload(config(number))
        site.drop(f"{number}.csv")
        until(lambda number=number: len(lines("trace")) > number)
    assert lines("trace") == ["0", "1", "2"]
