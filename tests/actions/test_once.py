import asyncio
import os

import pytest

from filebell.actions.base import Outcome
from filebell.actions.once import bare_delivery, run_once
from filebell.actions.supplies import Use
from filebell.config.actions import Copy, Http, Run, Start
from filebell.errors import UsageError
from filebell.operations import trial
from filebell.operations.trial import try_action
from filebell.sources.local import LocalSource
from tests.support.servers.receiver import Receiver
from tests.support.site import lines, tree, until


def as_task(stage, settings):
    task = bare_delivery(1, "ab", "nightly", "task", {"region": "eu"})
    return run_once(stage.define(settings), stage.supplies, Use(parameters=["region"]), task)


def test_a_task_gets_its_parameters_and_leaves_nothing(stage):
    outcome = stage.wait(as_task(stage, Run(("echo", "{region}", "{watch}:{path}"))))
    assert outcome == Outcome("done", output="eu nightly:\n")
    assert not list(stage.supplies.home.iterdir())


@pytest.mark.parametrize(
    ("settings", "words"), [(Run(("no-such-program",)), "was not found"), (Copy("/x"), "no file")]
)
def test_a_task_that_could_not_work_fails(stage, settings, words):
    outcome = stage.wait(as_task(stage, settings))
    assert outcome.result == "failed"
    assert words in outcome.problem


def test_cancelling_ends_a_command(stage):
    async def cancel():
        task = asyncio.create_task(as_task(stage, Run(("sh", "-c", "echo $$ >pid; exec sleep 99"))))
        [pid] = await asyncio.to_thread(until, lambda: lines(stage.root / "pid"))
        task.cancel()
        await asyncio.wait([task])
        return int(pid)

    with pytest.raises(ProcessLookupError):
        os.kill(stage.wait(cancel()), 0)


def test_a_copy_that_takes_too_long_fails_and_leaves_nothing(stage, monkeypatch):
    async def stall(source, path, content, modified):
        if "trial" not in path:
            (stage.root / "out" / path).write_bytes(b"da")
            await asyncio.Event().wait()

    monkeypatch.setattr(LocalSource, "write", stall)
    (stage.inbox / "a.csv").write_bytes(b"data")
    outcome = stage.run(Copy(str(stage.root / "out")), timeout=0.3)
    assert outcome == Outcome("failed", "a timeout after 0.3 s")
    assert tree(stage.root / "out") == {}


def test_each_trial_is_a_new_event_marked_as_a_test(stage):
    with Receiver() as receiver:
        for _ in range(2):
            stage.wait(try_action(stage.define(Http(url=receiver.url())), stage.supplies))
    first, second = receiver.events(2)
    assert (first["event"], first["test"], first["name"]) == (
        "created",
        "true",
        "filebell-test.txt",
    )
    assert first["id"] != second["id"]
    assert not os.path.exists(first["path"])


def test_a_trial_takes_a_given_file_and_leaves_it(stage):
    (file := stage.inbox / "a.csv").write_bytes(b"data")
    copy = stage.define(Copy(str(stage.root / "out")))
    assert stage.wait(try_action(copy, stage.supplies, str(file))).result == "done"
    assert tree(stage.root / "out") == tree(stage.inbox) == {"a.csv": b"data"}


@pytest.mark.parametrize(
    ("settings", "file", "words"),
    [
        (Start("nightly"), None, "filebell start nightly"),
        (Run(("true",)), "/", "not a file"),
        (Run(("true",)), "/no/such", "no such file"),
    ],
)
def test_a_trial_that_makes_no_sense_is_refused(stage, settings, file, words):
    with pytest.raises(UsageError, match=words):
        stage.wait(try_action(stage.define(settings), stage.supplies, file))


def test_an_action_with_a_probe_is_not_run(stage, monkeypatch):
    class Broker:
        async def probe(self):
            return Outcome("outage", "no broker")

    monkeypatch.setattr(trial, "make_action", lambda *_: Broker())
    outcome = stage.wait(try_action(stage.define(Run(("touch", "ran"))), stage.supplies))
    assert outcome.problem == "no broker"
    assert not (stage.root / "ran").exists()
