"""Each kind of action through the real `filebell serve`, to real receivers."""

import os
import threading
from base64 import b64decode
from collections import Counter
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from filebell.text import inert
from tests.support.servers.receiver import Receiver, Reply
from tests.support.servers.smtp import Smtp
from tests.support.service import Served
from tests.support.site import tree, until

SECRET = "whsec_c2VjcmV0IG9mIHRoZSB0ZXN0cw=="
NAMES = [
    "plain.csv", "-rf", "$(touch pwned) {path}'\".csv", "a\r\nBcc: thief@example.com",
    "=?utf-8?q?=0Ax?=", "café 日本.csv", os.fsdecode(b"latin\xe9.csv"),
]  # fmt: skip
HOOKS = """
import os, threading

def add(event):
    with event.open() as file, open(os.path.join("indexed", event.name), "wb") as copy:
        copy.write(file.read())

def hang(event):
    threading.Event().wait()
"""


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def smtp():
    with Smtp() as smtp:
        yield smtp


def config(actions, routes=None):
    watch = {"paths": "inbox", "settle": 0, "actions": routes or list(actions)}
    return {"actions": actions, "watches": {"orders": watch}}


def email(smtp, **more):
    return {"email": {"to": "ops@example.com", "smtp": smtp.url, **more}}


def backlog(site, number):
    names = [f"{place:05}.csv" for place in range(number)]
    for place, name in enumerate(reversed(names)):
        site.write(name, mtime=1_700_000_000 - place)
    return names


def test_every_kind_gets_every_name(site, receiver, smtp):
    (site.root / "hooks.py").write_text(HOOKS)
    for folder in ("by-command", "by-shell", "indexed"):
        (site.root / folder).mkdir()
    actions = {
        "load": {"command": ["cp", "{local}", "by-command"]},
        "zip": {"shell": 'cp "$FILEBELL_PATH" by-shell'},
        "index": {"python": "hooks:add"},
        "mirror": {"copy": "mirror", "timeout": "1m"},
        "page": email(smtp, subject="{name}"),
        "notify": {"http": receiver.url(), "secret": {"env": "HOOK_SECRET"}},
    }
    served = Served(site, config(actions), env={"HOOK_SECRET": SECRET})
    for name in NAMES:
        site.drop(name, os.fsencode(name))
    receiver.events(len(NAMES))
    assert served.stop() == 0
    for folder in ("by-command", "by-shell", "indexed", "mirror"):
        assert tree(site.root / folder) == tree(site.inbox), folder
    assert sorted(m["Subject"] for m in smtp.messages(0)) == sorted(map(inert, NAMES))
    events = [Webhook(SECRET).verify(r.body, dict(r.headers)) for r in receiver.requests]
    paths = [b64decode(e["path_base64"]) if "path_base64" in e else e["path"] for e in events]
    assert sorted(map(os.fsdecode, paths)) == sorted(str(site.inbox / name) for name in NAMES)
    assert "Traceback" not in served.stderr
    assert "Unclosed" not in served.stderr


def test_receivers_that_are_down_lose_nothing(site, receiver, smtp):
    names = backlog(site, 30)
    receiver.stop()
    smtp.stop()
    served = Served(
        site, config({"notify": {"http": receiver.url("/?key=t0ken")}, "page": email(smtp)})
    )
    served.says(f"{receiver.port} (connection refused)")
    receiver.start()
    served.says(f"{smtp.port} (connection refused)")
    smtp.start()
    assert len({message["Subject"] for message in smtp.messages(30)}) == 30
    assert sorted(event["name"] for event in receiver.events(30)) == names
    assert "t0ken" not in served.stderr + site.run("log", "--json").stdout


def test_a_receiver_in_trouble_is_tried_by_one_event_at_growing_pauses(site, receiver):
    names, jobs = backlog(site, 500), 8

    def answer(request):
        until(lambda: len(receiver.requests) >= jobs)
        return Reply(503 if len(receiver.requests) <= jobs + 1 else 204)

    receiver.answer = answer
    Served(site, config({"notify": {"http": receiver.url()}}))
    assert sorted(event["name"] for event in receiver.events(500)) == names
    first, scout, next_scout = (receiver.requests[place].time for place in (0, jobs, jobs + 1))
    assert scout - first > 0.9
    assert next_scout - scout > 1.9
    assert len(receiver.requests) == 500 + jobs + 1


def test_one_job_keeps_to_retry_after_and_to_the_order(site, receiver):
    names = backlog(site, 300)
    busy = Reply(429, {"Retry-After": "2"})
    receiver.answer = lambda _: busy if len(receiver.requests) == 100 else Reply()
    Served(site, config({"notify": {"http": receiver.url(), "jobs": 1}}))
    assert [event["name"] for event in receiver.events(300)] == names
    refused, again = receiver.requests[99:101]
    assert again.time - refused.time > 1.9
    assert again.headers["webhook-id"] == refused.headers["webhook-id"]
    assert [event["attempt"] for event in receiver.events(300)] == [1] * 99 + [2] + [1] * 200


def test_a_refusal_is_retried_then_mailed_and_holds_up_no_other_file(site, receiver, smtp):
    names = backlog(site, 100)
    refusal = Reply(422, body=b"no such customer")
    receiver.answer = lambda request: refusal if request.event["name"] == names[50] else Reply()
    actions = {"notify": {"http": receiver.url(), "retries": 1}, "page": email(smtp)}
    Served(site, config(actions, {"created": "notify", "failed": "page"}))
    [message] = smtp.messages(1)
    assert (len(receiver.events(99)), len(receiver.requests)) == (99, 101)
    assert message["Subject"] == f"[filebell] orders: {names[50]} failed"
    assert "notify failed with HTTP 422" in message.get_content()
    assert "no such customer" in message.get_content()
    receiver.answer = lambda _: Reply()
    site.run(*message.get_content().rpartition("To try again: filebell")[2].split())
    assert receiver.events(100)[-1]["name"] == names[50]


def test_a_crash_repeats_only_the_requests_under_way(site, receiver):
    names, jobs, services = backlog(site, 1500), 4, []
    started, killing = threading.Event(), threading.Lock()

    def answer(request):
        started.wait()
        if len(receiver.requests) >= 700 and killing.acquire(blocking=False):
            services[0].process.kill()
            return Reply(None)
        return Reply()

    receiver.answer = answer
    definitions = config({"notify": {"http": receiver.url(), "jobs": jobs}})
    services.append(Served(site, definitions))
    started.set()
    services[0].process.wait(60)
    served = Served(site, definitions)
    until(lambda: len({r.headers["webhook-id"] for r in receiver.requests[:]}) == len(names))
    served.stop()
    events = [request.event for request in receiver.requests]
    assert sorted({event["name"] for event in events}) == names
    assert 1 <= len(events) - len(names) <= jobs
    assert max(Counter((e["id"], e["attempt"]) for e in events).values()) == 1


def test_a_stuck_function_times_out_and_lets_the_service_stop(site):
    (site.root / "hooks.py").write_text(HOOKS)
    site.write("a.csv")
    served = Served(site, config({"index": {"python": "hooks:hang", "timeout": "100ms"}}))
    served.says("a.csv failed with a timeout")
    assert served.stop() == 0


def test_filebell_test(site, receiver):
    site.write("filebell.yaml", folder=site.root, content=f"""
actions:
  notify: {{http: "{receiver.url()}", secret: {{env: HOOK_SECRET}}}}
  load: {{shell: 'echo "$FILEBELL_NAME $FILEBELL_TEST ${{HOOK_SECRET-withheld}}"; exit 3'}}
  close: {{workflow: nightly}}
workflows:
  nightly: {{tasks: {{load: {{action: load}}}}}}
""".encode())  # fmt: skip
    options = {"env": {**os.environ, "HOOK_SECRET": SECRET}}
    assert site.run("test", "notify", **options).stderr == "notify succeeded\n"
    assert receiver.events(1)[0]["test"] == "true"
    receiver.answer = lambda _: Reply(403, body=b"who are you?")
    refused = site.run("test", "notify", code=1, **options)
    assert refused.stdout == "who are you?\n"
    assert "notify failed with HTTP 403 Forbidden" in refused.stderr
    failed = site.run("test", "load", site.write("a.csv"), code=1, **options)
    assert (failed.stdout, failed.stderr) == (
        "a.csv true withheld\n",
        "filebell: load failed with exit 3\n",
    )
    assert "filebell start nightly" in site.run("test", "close", code=2).stderr
    assert "did you mean 'notify'" in site.run("test", "notfy", code=2).stderr


def test_the_documented_plugin_works(site):
    page = (Path(__file__).parents[2] / "docs/actions.md").read_text()
    code = page.rpartition("```python")[2].partition("```")[0]
    files = {
        "filebell_chat.py": code + "async def say(*words): print(*words)",
        "filebell_chat-1.dist-info/METADATA": "Name: filebell-chat\nVersion: 1",
        "filebell_chat-1.dist-info/entry_points.txt": "[filebell.actions]\nchat_room = filebell_chat:make",
        "filebell.yaml": "actions: {chat: {chat_room: ops}}",
    }
    for name, content in files.items():
        site.write(name, content.encode(), folder=site.root)
    tried = site.run("test", "chat", env={**os.environ, "PYTHONPATH": str(site.root)})
    assert tried.stdout == "ops filebell-test.txt has arrived\n"
