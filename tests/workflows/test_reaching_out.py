"""Tasks that send messages, or call filebell themselves."""

from itertools import count

import pytest

from tests.support.runs import Run
from tests.support.servers.base import PASSWORD
from tests.support.servers.receiver import Receiver, Reply
from tests.support.servers.smtp import Smtp
from tests.support.site import lines, until


def test_each_task_has_a_message_id_of_its_own_and_keeps_it(site):
    with Receiver() as receiver, Smtp() as smtp:
        answers = count()
        receiver.answer = lambda request: Reply(204 if next(answers) else 503)
        tasks = {name: {"action": "post"} for name in ("a", "b")}
        tasks |= {name: {"action": "mail"} for name in ("c", "d")}
        tasks |= {name: {"workflow": "inner"} for name in ("e", "f")}
        served = site.serve(
            {
                "actions": {
                    "close": {"workflow": "close"},
                    "post": {"http": receiver.url()},
                    "mail": {"email": {"to": "ops@example.com", "smtp": smtp.url}},
                },
                "watches": {"in": {"paths": "inbox", "settle": 0, "actions": ["close"]}},
                "workflows": {
                    "close": {"tasks": tasks},
                    "inner": {"tasks": {"a": {"action": "post"}}},
                    "doomed": {"tasks": {"a": {"fail": "no"}}, "on_failure": ["mail"]},
                },
            }
        )
        site.drop("a.csv")
        Run.all(served, 1, workflow="close")[0].ends()
        refused, *accepted = (request.headers["webhook-id"] for request in receiver.requests)
        assert len(set(accepted)) == len(accepted) == 4
        assert refused in accepted
        [event] = site.log()
        assert {body["id"] for body in receiver.events(4)} == {event["id"]}

        run = Run.start(served, "doomed")
        run.task("(on_failure mail)", "succeeded")
        run.do("rerun")
        assert len({message["Message-ID"] for message in smtp.messages(4)}) == 4


@pytest.mark.parametrize("given", ["sqlite", "variable", "option"])
def test_a_task_reaches_the_store_without_its_password(site, request, monkeypatch, given):
    arguments, env = [], {"FILEBELL_HOME": "home"}  # Tasks run in the config file's folder.
    if given != "sqlite":
        url = request.getfixturevalue("shared_store")
    if given == "option":
        monkeypatch.delenv("FILEBELL_STORE")
        arguments, env["PGPASSWORD"] = ["--store", url.replace(f":{PASSWORD}", "")], PASSWORD
    script = 'env > ../env; filebell raise go --run "$FILEBELL_RUN"'
    tasks = {"call": {"shell": script}, "hold": {"wait_event": "go", "needs": ["call"]}}
    (site.root / "etc").mkdir()
    config = {"workflows": {"close": {"events": ["go"], "tasks": tasks}}}
    served = site.serve(config, *arguments, env=env, name="etc/filebell.yaml")
    Run.start(served, "close").ends()
    assert not [line for line in lines("env") if PASSWORD in line]

    def modes():
        return [path.stat().st_mode & 0o777 for path in site.root.glob("home/run/*.store")]

    assert modes() == [0o600] * (given != "sqlite")
    if given == "variable":  # What a crash leaves, the next start removes.
        served.kill()
        served = site.serve(config, name="etc/filebell.yaml")
        until(lambda: len(modes()) == 1)
    assert served.stop() == 0
    assert modes() == []
