"""What a watch would do, asked before it is saved."""

import os
import socket

import pytest

from filebell.operations import preview, sampling
from tests.support.servers.sftp import OpenSsh
from tests.support.service import Served
from tests.support.site import until
from tests.support.web import Web


@pytest.fixture
def web(tmp_path):
    with Web(tmp_path) as web:
        yield web


def look(web, **body):
    reply = web.api.post("/watches/preview", json={"paths": "in", **body})
    assert reply.is_success, reply.text
    return reply.json()["folders"][0]


def fates(web, **body):
    folder = look(web, **body)
    assert not folder["problem"]
    return {file["path"]: file["fires"] or file["reason"] for file in folder["files"]}


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("" if "empty" in name else "data")


def test_each_file_has_its_reason(web):
    put(inbox := web.folder / "in", "a", "a.ok", "b", "empty", "c.tmp", "done/x", "eu/deep/y")
    put(inbox, "eu/\udcff.bak")
    (inbox / "link").symlink_to("a")
    web.api.post("/actions", json={"name": "load", "shell": "true"})
    rules = {"marker": "{name}.ok", "min_size": 1, "depth": 1, "ignore": "*.bak"}
    assert fates(web, **rules, actions="load", after={"move": "in/done"}) == {
        "a": True,
        "a.ok": "it is a marker or checksum file, and those do not fire",
        "b": "its marker b.ok is not there",
        "c.tmp": "ignored by default, as *.tmp",
        "done/": "the folder done/ is one that filebell writes to, and never watched",
        "empty": "0 B, under the minimum of 1 B",
        "eu/deep/": "the folder eu/deep/ is deeper than level 1",
        "eu/\ufffd.bak": "ignored by *.bak",
        "link": "not a regular file",
    }
    assert fates(web, unit="folder")["eu/"] is True
    assert fates(web, checksum="{name}.md5")["a"] == "its checksum file a.md5 is not there"
    assert "before the first scan" in fates(web, skip_existing=True)["a"]
    assert fates(web, actions={"modified": "load"})["a"] == "no action is set for a created file"


def test_only_faults_that_bear_on_the_choice_of_files_are_refused(web):
    put(web.folder / "in", "a")
    assert fates(web, actions="unknown", after="delete", expect={"by": "x"}) == {"a": True}
    reply = web.api.post("/watches/preview", json={"paths": "in", "regex": "(", "pool": ""})
    assert [problem["key"] for problem in reply.json()["problems"]] == ["regex"]
    for route in "preview", "deadlines":
        assert (
            web.operator.post(f"/api/v1/watches/{route}", json={"paths": "in"}).status_code == 403
        )


def test_what_the_saved_watch_has_handled_would_not_fire_again(site):
    put(site.root / "in", "old", "changed")
    served = Served(site, {"watches": {"w": {"paths": "in", "settle": 0}}})
    until(lambda: len(served.api.get("/events").json()["items"]) == 2)
    served.api.post("/watches/w/disable")
    until(lambda: served.api.get("/watches/w").json()["status"]["state"] == "disabled")
    served.says("stopped")
    (site.root / "in/changed").write_text("other data")
    seen = "seen earlier by this watch, and unchanged since"
    assert fates(served, name="w") == {"changed": True, "old": seen}


def test_a_large_folder_is_sampled(web, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_NAMES", 200)
    with OpenSsh() as server:
        folder = server.folder()
        put(inbox := server.data / folder.name, *(f"{n}.{n % 2}" for n in range(1000)))
        web.api.post("/connections", json={"name": "c", "url": server.url(""), **server.settings()})
        looked, lstat = [], os.lstat
        monkeypatch.setattr(
            os, "lstat", lambda path, **more: looked.append(path) or lstat(path, **more)
        )
        for where in {"paths": str(inbox)}, {"paths": folder.name, "connection": "c"}:
            found = look(web, **where, match="*.1")
            assert (found["matched"] + found["others"], found["is_complete"]) == (200, False)
            assert [file["fires"] for file in found["files"]] == [True] * 50 + [False] * 50
        assert sum(str(path).endswith((".0", ".1")) for path in looked) == 50


@pytest.mark.parametrize("scheme", ["sftp", "ftp", "smb"])
def test_a_server_that_never_answers_is_given_up(web, monkeypatch, scheme):
    monkeypatch.setattr(preview, "LONGEST", 0.25)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{scheme}://me@127.0.0.1:{silent.getsockname()[1]}/share"
        web.api.post(
            "/connections", json={"name": "c", "url": url, "password": "x", "timeout": "1h"}
        )
        assert look(web, connection="c")["problem"] == "no answer in 0.5 s"
