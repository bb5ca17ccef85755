"""Imports, serves what was imported, and watches it work."""

import json
import os
import re
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.support.exports import (
    command,
    commands,
    events,
    flow,
    folder,
    link,
    on,
    powermart,
    task,
    watcher,
)
from tests.support.site import FILEBELL, Site, lines, until

QUICK = {"SearchInterval": "1", "FileSizeInterval": "1", "Iterations": "1"}


def exports(root):
    def note(name, words="ran"):
        return f"echo {words} >> {root}/{name}.log"

    def pair(name, first, words="ran"):
        return folder(W=first, Next=command(note(name, words)), order=flow("W", "Next"))

    late = on("NOTOK", add={"Type": "Event:Add", "Event": "late"})
    controlm = {
        "Defaults": {"Host": "agent", "When": {"Schedule": "Never"}},
        "Arrival": pair("arrival", watcher(f"{root}/inbox/POS_%%$ODATE..csv", MinimumSize="4B", **QUICK), "%%$ODATE"),
        "Limit": folder(
            W=command(f"ctmfw {root}/inbox/never.csv CREATE 0 1 1 1 1", x=late), Next=command(note("limit")),
            Alert=command(note("limit", "late"), i=events("WaitFor", "late")), order=flow("W", "Next"),
        ),
        "Deletion": pair("deletion", watcher(f"{root}/inbox/load.lock", "Delete", SearchInterval="1")),
    }  # fmt: skip
    cyclic = watcher(f"{root}/inbox/*.txt", Rerun={"Every": "1"}, **QUICK)
    powercenter = powermart(
        task("file", "Event Wait", attributes={"Filewatch name": "$PMRootDir/inbox/go.flag", "Delete Filewatch File": "YES"}),
        task("tell", "Event Raise", attributes={"User Defined Event": "ready"}),
        task("hold", "Event Wait", attributes={"User Defined Event": "ready"}),
        commands("report", note("events")),
        link("Start", "file"), link("Start", "hold"), link("file", "tell", "Succeeded"), link("hold", "report"),
    )  # fmt: skip
    return controlm, {"Cyclic": pair("cyclic", cyclic, "$FILEBELL_FILE")}, powercenter


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    site = Site(root := tmp_path_factory.mktemp("served"))
    variables = {key: value for key, value in os.environ.items() if not key.startswith("FILEBELL_")}
    options = {"cwd": root, "env": variables | {"FILEBELL_HOME": str(root / "home")}}
    first, second, third = exports(root)
    for name, content in (
        ("a.json", json.dumps(first)),
        ("b.json", json.dumps(second)),
        ("c.xml", third),
    ):
        (root / name).write_text(content)
    text = site.run("import", "controlm", "a.json", "b.json", **options).stdout
    text += site.run(
        "import", "powercenter", "c.xml", "--set", f"PMRootDir={root}", **options
    ).stdout.removeprefix("workflows:")
    # Control-M's shortest limit is a minute, which is too long to wait here.
    assert text.count("timeout: 1m") == 1
    (root / "filebell.yaml").write_text(text.replace("timeout: 1m", "timeout: 1s"))
    site.run("check", "--offline", **options)
    site.start(FILEBELL, "serve", "--listen", "127.0.0.1:0", "--worker", "agent", **options).says(
        "listening"
    )

    def start(name):
        """Returns a function that gives the state of the run, and of each task."""
        run_id = site.run("start", name, **options).stdout.strip()

        def states():
            [run] = site.json("runs", run_id, "--json", **options)
            return {"run": run["state"]} | {task["name"]: task for task in run["tasks"]}

        return states

    yield SimpleNamespace(site=site, start=start, log=lambda name: lines(root / f"{name}.log"))
    site.close()


def waiting(states, name, words):
    """Waits until the task says this, and returns all that it says."""
    return until(lambda: words in (detail := states()[name]["detail"] or "") and detail)


def ending(states):
    return until(lambda: (state := states()["run"]) in ("succeeded", "failed") and state)


def test_the_follower_runs_once_the_days_file_is_there(served):
    served.site.drop("POS_19990101.csv")
    before, states = datetime.now(), served.start("Arrival")
    [day] = re.findall(r"POS_(\d+)", waiting(states, "W", "no file matches"))
    assert day in {f"{at - timedelta(hours=7):%Y%m%d}" for at in (before, datetime.now())}
    served.site.drop(f"POS_{day}.csv", b"1")
    waiting(states, "W", "under the minimum")
    assert served.log("arrival") == []
    served.site.drop(f"POS_{day}.csv", b"1234")
    assert (ending(states), served.log("arrival")) == ("succeeded", [day])


def test_at_the_time_limit_only_the_alert_runs(served):
    states = served.start("Limit")
    assert (ending(states), served.log("limit")) == ("failed", ["late"])
    assert "timed out" in states()["W"]["detail"]


def test_a_deletion_wait(served):
    lock = served.site.write("load.lock")
    states = served.start("Deletion")
    waiting(states, "W", "still there")
    assert served.log("deletion") == []
    lock.unlink()
    assert (ending(states), served.log("deletion")) == ("succeeded", ["ran"])


def test_a_cyclic_watcher_runs_its_follower_for_each_file(served):
    paths = [str(served.site.drop(name)) for name in ("a.txt", "b c.txt")]
    until(lambda: len(served.log("cyclic")) == 2)
    assert sorted(served.log("cyclic")) == paths


def test_raise_and_wait(served):
    states = served.start("wf")
    waiting(states, "hold", "waiting for the event ready")
    assert served.log("events") == []
    flag = served.site.drop("go.flag", b"")
    assert (ending(states), served.log("events"), flag.exists()) == ("succeeded", ["ran"], False)
