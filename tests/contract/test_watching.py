"""`filebell watch` on each server, through the real command."""

import hashlib
import json
import os
import random
import signal
import subprocess
import time
from itertools import pairwise

import pytest

import filebell
from filebell.config.address import parse_url
from tests.support.proxy import Proxy
from tests.support.servers.base import PASSWORD
from tests.support.site import FILEBELL, lines, sh, tree, until

QUICK = "--settle", "0", "--interval", "200ms"
LOAD = sh('echo "$FILEBELL_NAME $FILEBELL_ID $(cat "$FILEBELL_LOCAL")" >> loaded')


@pytest.fixture
def folder(server):
    return server.folder()


@pytest.fixture
def proxy(server):
    with Proxy(server.port) as proxy:
        yield proxy


@pytest.fixture
def sign_in(server, monkeypatch):
    """Sets the environment, and returns the options, that sign in."""

    def sign_in(port=None):
        options, environment = server.command_line(port)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return options

    return sign_in


def configure(site, server, folder, settings, port=None):
    connection = {"url": folder.url(port), **settings}
    (site.root / "filebell.yaml").write_text(json.dumps({"connections": {"acme": connection}}))
    return "--connection", "acme"


def test_a_slow_upload_by_a_real_client_is_one_whole_event(site, server, folder, sign_in):
    original = site.write("a.csv", content := os.urandom(600_000), folder=site.root)
    options = "--settle", "4s", "--interval", "300ms", "--move-to", "done", *sign_in()
    watch = site.watch(*options, "--", "sha256sum", "{local}", source=folder.url())
    clients = {"a.csv": server.upload} | (
        {"b.csv": server.rsync} if hasattr(server, "rsync") else {}
    )
    for name, client in clients.items():
        subprocess.run(client(original, folder, name, 150_000), check=True, capture_output=True)
    until(lambda: folder.tree() == {f"done/{name}": content for name in clients})
    assert watch.stop() == 0
    assert [line.split()[0] for line in watch.lines] == [hashlib.sha256(content).hexdigest()] * len(
        clients
    )
    assert not os.path.exists(watch.lines[0].split()[1])


def test_three_events_and_no_repeat_between_runs(site, folder, sign_in):
    options = *QUICK, "-r", "--events", "created,modified,deleted", *sign_in()

    def once():
        return [
            (e["event"], e["path"]) for e in site.json("watch", folder.url(), "--once", *options)
        ]

    url = f"{folder.url()}/eu/a b.csv"
    folder.put("eu/a b.csv", b"one", mtime=1.7e9)
    assert (once(), once()) == ([("created", url)], [])
    assert site.explain(url).startswith("handled")
    folder.put("eu/a b.csv", b"two", mtime=1.7e9 + 2)
    assert once() == [("modified", url)]
    folder.remove("eu/a b.csv")
    # It takes three listings, and a slow run leaves the last for the next.
    assert until(once) == [("deleted", url)]


def test_markers_checksums_and_explain(site, folder, sign_in):
    options = (
        "--interval",
        "200ms",
        "--marker",
        "{name}.done",
        "--checksum",
        "{name}.md5",
        "--delete",
    )
    folder.put("a.csv", b"whole")
    folder.put("a.csv.md5", hashlib.md5(b"whole").hexdigest().encode())
    site.watch(*options, *sign_in(), *LOAD, source=folder.url())
    until(
        lambda: (
            site.explain("a.csv") == "its marker a.csv.done is not there"
            if site.status()["waiting"]
            else False
        )
    )
    folder.put("a.csv.done", b"")
    until(lambda: folder.tree() == {})
    assert [line.split()[::2] for line in lines("loaded")] == [["a.csv", "whole"]]


def test_a_folder_unit_is_downloaded_copied_and_archived_whole(site, folder, sign_in):
    files = {"job/a.csv": b"1", "job/sub/b.csv": b"22"}
    for name, content in files.items():
        folder.put(name, content)
    options = "--unit", "folder", "--copy-to", "copy", "--move-to", "done", *sign_in()
    site.run(
        "watch", folder.url(), "--once", *QUICK, *options, "--", "cp", "-r", "{local}", "inbox"
    )
    assert tree("copy") == tree("inbox") == files
    assert folder.tree() == {f"done/{name}": content for name, content in files.items()}


def test_a_local_file_is_copied_to_the_server_without_overwriting(site, folder, sign_in):
    folder.put("a.csv", b"old")
    site.write("a.csv", b"new")
    site.write("sub/b.csv")
    site.once("-r", "--copy-to", folder.url(), "--delete", *sign_in())
    [event_id] = [event["id"] for event in site.log() if event["name"] == "a.csv"]
    assert folder.tree() == {"a.csv": b"old", f"a.{event_id}.csv": b"new", "sub/b.csv": b"data"}
    assert tree("inbox") == {}


def test_a_parked_file_is_retried_from_the_server_and_no_secret_gets_out(
    site, server, folder, monkeypatch
):
    settings = server.settings()
    [key] = [key for key, value in server.wrong_login().items() if value != settings.get(key)]
    monkeypatch.setenv("ACME_SECRET", secret := settings[key])
    connection = configure(site, server, folder, settings | {key: {"env": "ACME_SECRET"}})
    folder.put("a.csv")
    command = *sh('env; cat "$1"; test -e mended'), "sh", "{local}"
    watch = site.watch(
        "-v",
        *QUICK,
        *connection,
        "--failed-to",
        "failed",
        "--move-to",
        "done",
        *command,
        source=".",
    )
    until(lambda: list(folder.tree()) == ["failed/a.csv"] and site.log()[0]["state"] == "failed")
    (site.root / "mended").touch()
    site.run("retry")
    until(lambda: list(folder.tree()) == ["done/a.csv"])
    watch.stop()
    shown = [
        *watch.lines,
        watch.stderr,
        site.run("log", "--json").stdout,
        site.run("status").stdout,
    ]
    assert f"FILEBELL_PATH={folder.url()}/failed/a.csv" in watch.lines
    assert not any(secret in text for text in shown)
    assert not any(secret.encode() in content for content in tree("home").values())


def test_a_file_replaced_while_its_action_runs_is_not_deleted(site, folder, sign_in):
    folder.put("a.csv", b"old", mtime=1.7e9)
    script = 'cat "$FILEBELL_LOCAL"; echo; until [ -e go ]; do sleep 0.02; done'
    watch = site.watch(*QUICK, "--delete", *sign_in(), *sh(script), source=folder.url())
    until(lambda: watch.lines)
    folder.put("a.csv", b"new")
    (site.root / "go").touch()
    until(lambda: len(watch.lines) == 2 and folder.tree() == {})
    assert watch.lines == ["old", "new"]


def test_a_download_left_by_a_crash_is_cleaned_up(site, folder, sign_in):
    folder.put("a.csv")
    options = (
        *QUICK,
        *sign_in(),
        *sh('echo "$FILEBELL_LOCAL"; until [ -e go ]; do sleep 0.02; done'),
    )
    watch = site.watch(*options, source=folder.url())
    [download] = until(lambda: watch.lines)
    watch.stop(signal.SIGKILL)
    (site.root / "go").touch()
    assert os.path.exists(download)
    folder.remove("a.csv")
    site.watch(*options, source=folder.url())
    until(lambda: not os.path.exists(download))


def test_connections_cut_at_random_lose_nothing_and_repeat_nothing(site, server, folder, proxy):
    names = [f"f{number}" for number in range(30)]
    for name in names:
        folder.put(name, name.encode())
    connection = configure(site, server, folder, server.settings(proxy.port), proxy.port)
    site.watch(*QUICK, *connection, "--move-to", "done", "--jobs", "3", *LOAD, source=".")
    chance, cuts = random.Random(3), []

    def cut_some(data, upstream):
        # A reply that is dropped leaves its request done, and the client not knowing it.
        if not upstream and lines("loaded") and len(cuts) < 8 and chance.random() < 0.03:
            cuts.append(time.time())
            return None
        return data

    proxy.filter = cut_some
    until(lambda: folder.tree() == {f"done/{name}": name.encode() for name in names}, seconds=120)
    until(lambda: site.status()["done"] == len(names) and site.status()["healthy"])
    assert cuts
    assert sorted(line.split()[::2] for line in lines("loaded")) == sorted(
        [name, name] for name in names
    )


def test_an_outage_fires_no_deletions_and_mends_by_itself_also_over_a_restart(
    site, server, folder, sign_in
):
    folder.put("a.csv")
    options = *QUICK, "--events", "created,deleted", *sign_in()
    first = site.watch(*options, source=folder.url())
    first.fired(1)
    server.stop()
    try:
        until(lambda: site.status()["state"] == "unavailable")
        assert "Last good scan: " in site.status()["problems"][0]
        assert first.stop() == 0
        second = site.start(FILEBELL, "watch", folder.url(), *options).says(
            "refused the connection"
        )
    finally:
        server.start()
    folder.put("b.csv")
    assert (first.fired(1), second.fired(1)) == ([("created", "a.csv")], [("created", "b.csv")])
    until(lambda: site.status()["healthy"])


def test_mistakes_at_the_first_start_are_one_line(site, server, folder):
    def refusal(source, settings):
        [line] = site.run(
            "watch", source, *configure(site, server, folder, settings), code=1
        ).stderr.splitlines()
        assert PASSWORD not in line
        return line

    assert "login" in refusal(".", server.wrong_login())
    if server.has_folders:
        assert "no such folder" in refusal("missing", server.settings())
    for key, words in (("known_hosts", "host key"), ("ca_file", "certificate")):
        if key in (settings := server.settings()):
            del settings[key]
            assert words in refusal(".", settings)
    assert not (site.root / "home").exists()


def test_the_python_api_with_skip_existing(site, server, folder):
    folder.put("old.csv")
    configure(site, server, folder, server.settings())
    with filebell.watch(
        ".", connection="acme", settle=0, interval=0.2, skip_existing=True, delete=True
    ) as events:
        folder.put("a.csv", b"content")
        event = next(events)
        with event.open() as file:
            assert (event.path, file.read()) == (f"{folder.url()}/a.csv", b"content")
        event.done()
    assert list(folder.tree()) == ["old.csv"]


def test_waiting_for_a_file_and_then_for_its_deletion(site, server, folder, sign_in):
    options = *QUICK, *sign_in()
    waiting = site.start(
        FILEBELL, "wait", f"{folder.url()}/sub/*.csv", *options, "--move-to", "done"
    )
    folder.put("sub/a.csv")
    archived = f"{folder.url()}/sub/done/a.csv"
    assert (waiting.process.wait(60), waiting.lines) == (0, [archived])
    assert site.run("wait", f"{folder.url()}/sub/done", *options).stdout == f"{archived}\n"
    timed_out = site.run("wait", archived, "--deleted", "--timeout", "0", *options, code=7)
    assert "a.csv is still there" in timed_out.stderr


def test_a_server_that_goes_away_is_no_deletion(site, server, folder, sign_in):
    folder.put("a.csv")
    with Proxy(server.port) as proxy:
        options = "--deleted", *QUICK, *sign_in(proxy.port)
        turns = []
        proxy.filter = lambda data, upstream: turns.append(upstream) or data
        waiting = site.start(FILEBELL, "wait", f"{folder.url(proxy.port)}/a.csv", *options)
        until(lambda: sum(a != b for a, b in pairwise(turns)) > 60)  # Signed in, and polling.
        server.stop()
        try:
            waiting.says("waiting for it")
        finally:
            server.start()
        assert waiting.process.poll() is None
        folder.remove("a.csv")
        assert waiting.process.wait(90) == 0


def test_a_wait_ends_at_once_on_a_refused_login(site, server, folder):
    connection = configure(site, server, folder, server.wrong_login())
    assert "login" in site.run("wait", "a.csv", *connection, code=1).stderr


def test_a_signal_ends_it_while_a_checksum_is_being_downloaded(
    site, server, folder, proxy, sign_in
):
    folder.put("a", bytes(3_000_000))
    folder.put("a.md5", hashlib.md5(bytes(3_000_000)).hexdigest().encode())
    passed = []

    def freeze_in_the_middle(data, upstream):
        passed.append(len(data))
        if sum(passed) > 1_000_000:
            proxy.freeze()
        return data

    proxy.filter = freeze_in_the_middle
    watch = site.watch(
        *QUICK, "--checksum", "md5", *sign_in(proxy.port), source=folder.url(proxy.port)
    )
    until(lambda: sum(passed) > 1_000_000 or watch.lines)  # FTP's data goes past the proxy.
    assert watch.stop() == 0


@pytest.mark.parametrize("spelling", ["/~/", "/"])
def test_an_archive_is_not_watched_however_it_is_spelt(site, server, folder, sign_in, spelling):
    address = parse_url(folder.url())[0]
    if address.scheme not in ("sftp", "ftp", "ftps") or (address.scheme, spelling) == ("sftp", "/"):
        spelling = address.path.removesuffix(folder.name)
    folder.put("a.csv")
    options = "--once", *QUICK, "-r", "--move-to", f"{address.path}/done", *sign_in()
    runs = [
        site.json("watch", f"{address.server}{spelling}{folder.name}", *options) for _ in range(2)
    ]
    assert ([len(events) for events in runs], list(folder.tree())) == ([1, 0], ["done/a.csv"])
