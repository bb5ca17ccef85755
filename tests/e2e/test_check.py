"""`filebell check`, against real servers."""

import asyncio
import json
import os
import socket
from contextlib import ExitStack, closing
from functools import cache

import pytest

from filebell.config.catalogue import Catalogue
from filebell.operations.check import check
from filebell.operations.check_plan import plan
from tests.contract.conftest import SERVERS, _serve
from tests.support.definitions import Definitions
from tests.support.proxy import Proxy
from tests.support.servers.base import PASSWORD, free_port
from tests.support.servers.vault import Vault
from tests.support.site import FILEBELL, until


@pytest.fixture(autouse=True)
def _no_files_of_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)


@pytest.fixture(scope="module")
def servers():
    """Starts each server when it is first asked for."""
    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context(_serve(name)))


def configure(site, connections, name="filebell.yaml", **sections):
    content = json.dumps({"connections": connections, **sections}, indent=1, default=str)
    site.write(name, content.encode(), folder=site.root)


def checked(site, *arguments, **options):
    ended = site.run("check", "--json", *arguments, **options)
    assert PASSWORD not in ended.stdout + ended.stderr
    return [json.loads(line) for line in ended.stdout.splitlines()]


def test_local_folders_need_no_config_file(site):
    site.write("a.csv")
    site.write("below/b.csv")
    assert site.run("check", "inbox").stdout == f"ok      folder      {site.inbox}: 1 file\n"
    missing, fine = site.run("check", "go\nne", "inbox", code=1).stdout.splitlines()
    assert missing.startswith("FAILED")
    assert "does not exist" in missing
    assert fine.startswith("ok")
    assert not (site.root / "home").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "cannot read the config file filebell.yaml"),
        (("-c", "other.yaml", "inbox"), "cannot read the config file other.yaml"),
        (("--offline", f"gopher://me:{PASSWORD}@127.0.0.1/in"), "no source is installed"),
        (("",), "a path is empty"),
    ],
)
def test_bad_usage(site, arguments, words):
    [line] = site.run("check", *arguments, code=2).stderr.splitlines()
    assert words in line
    assert PASSWORD not in line


def test_a_bad_definition_is_a_line_for_each_error(site):
    configure(site, {"acme": {"url": "ftp://127.0.0.1", "pasword": PASSWORD, "timeout": "soon"}})
    ended = site.run("check", code=2)
    first, second = ended.stderr.splitlines()
    assert first.startswith("filebell: filebell.yaml:5: connections.acme: unknown key 'pasword'")
    assert second.startswith("filebell: filebell.yaml:6: connections.acme.timeout: ")
    assert not ended.stdout


def test_offline_tries_nothing(site):
    with Proxy(free_port()) as proxy:
        connections = {"acme": {"url": f"ftp://127.0.0.1:{proxy.port}/in"}}
        watches = {"a": {"paths": "gone"}, "b": {"paths": "gone"}}
        configure(site, connections, watches=watches, actions={"load": {"command": "./gone.py"}})
        ended = site.run("check", "--offline")
        assert proxy.accepted == 0
    assert ended.stderr == "filebell.yaml is valid: 1 connection, 1 action, 2 watches\n"
    assert not ended.stdout
    assert not (site.root / "home").exists()


def test_folders_and_programs_count_from_the_file(site):
    watches = {
        "one": {"paths": ["../inbox", {"path": "gone"}]},
        "off": {"paths": "gone too", "enabled": False},
    }
    actions = {
        "here": {"command": "./load.sh"},
        "lost": {"command": ["./lost.sh", "{path}"]},
        "elsewhere": {"command": "./theirs.sh", "worker": "finance"},
    }
    configure(site, {}, "etc/bell.yaml", watches=watches, actions=actions)
    site.write("etc/load.sh", b"#!/bin/sh\n", folder=site.root)
    (site.root / "etc/load.sh").chmod(0o755)
    inbox, gone, here, lost = checked(site, "-c", "etc/bell.yaml", code=1)
    assert (inbox["watch"], inbox["location"], inbox["ok"]) == ("one", str(site.inbox), True)
    assert (gone["location"], gone["ok"]) == (f"{site.root}/etc/gone", False)
    assert (here["kind"], here["action"], here["ok"]) == ("program", "here", True)
    assert (lost["action"], lost["ok"]) == ("lost", False)
    assert "was not found" in lost["problem"]


def test_the_commands_that_use_the_stored_definitions(site):
    configure(site, {}, watches={"orders": {"paths": "inbox", "actions": "load"}})
    assert "unknown action 'load'" in site.run("check", "--offline", code=2).stderr
    with closing(Definitions(site.root)) as stored:
        stored.save("actions", "load", {"http": "https://erp.example", "secret": PASSWORD})
        site.run("check", "--offline")
        stored.apply((site.root / "filebell.yaml").read_text())
        assert site.run("disable", "orders").stderr == "orders: disabled\n"
        assert "did you mean 'orders'?" in site.run("enable", "orders", "order", code=2).stderr
        assert "no workflow" in site.run("enable", "--workflow", "orders", code=2).stderr
        assert not stored.load().watches["orders"].enabled
    exported = site.run("export")
    assert "    secret: {hidden: true}\n" in exported.stdout
    assert "    enabled: false\n" in exported.stdout
    assert "Fill in each" in exported.stderr
    assert "watches" in json.loads(site.run("schema").stdout)["properties"]


@pytest.mark.parametrize("name", SERVERS)
def test_each_kind_of_server(site, servers, name):
    server, closed = servers(name), free_port()
    folder = server.folder()
    folder.put("a.csv")
    folder.put("below/b.csv")
    with Proxy(server.port) as proxy:
        connections = {
            "good": {"url": folder.url(), **server.settings()},
            "wrong": {"url": folder.url(proxy.port), **server.wrong_login(proxy.port)},
            "closed": {"url": folder.url(closed), **server.settings(closed)},
        }
        watches = {
            "fine": {"connection": "good", "paths": ["below"]},
            "locked": {"connection": "wrong", "paths": ["a", "b", "c"]},
        }
        configure(site, connections, watches=watches)
        good, own, below, wrong, *untried, refused, _ = checked(site, code=1)
        assert proxy.accepted == 1
    assert [(f["ok"], f["files"]) for f in (good, own, below)] == [
        (True, None),
        (True, 1),
        (True, 1),
    ]
    assert (wrong["kind"], wrong["connection"]) == ("connection", "wrong")
    assert "login" in wrong["problem"]
    assert [f["problem"] for f in untried] == ["not tried, as its connection failed"] * 4
    assert "refused the connection" in refused["problem"]


@pytest.mark.parametrize("name", SERVERS)
def test_a_source_signs_in_as_for_watch(site, servers, name):
    server = servers(name)
    options, environment = server.command_line()
    urls = server.folder().url(), server.url("gone")
    code = 1 if server.has_folders else 0
    connection, there, gone = checked(
        site, *urls, *options, code=code, env=os.environ | environment
    )
    assert (connection["ok"], there["ok"], there["files"]) == (True, True, 0)
    assert gone["problem"] == ("no such folder" if server.has_folders else None)


def test_host_key_certificate_and_permission(site, servers):
    ssh, tls = servers("openssh"), servers("vsftpd_tls")
    (shut := tls.folder()).path.chmod(0o111)
    configure(
        site,
        {
            "stranger": {"url": ssh.folder().url(), "password": PASSWORD},
            "unsigned": {"url": tls.folder().url(), "password": PASSWORD},
            "shut": {"url": shut.url(), **tls.settings()},
        },
    )
    stranger, _, unsigned, _, signed_in, folder = site.run("check", code=1).stdout.splitlines()
    assert "host key" in stranger
    assert "SHA256:" in stranger
    assert "certificate" in unsigned
    assert signed_in.startswith("ok ")
    assert "no permission" in folder


def test_a_password_from_vault_and_its_rotation(site, servers):
    server = servers("pyftpdlib")
    password = {"vault": "secret/acme#password"}
    configure(site, {"acme": {"url": server.folder().url(), "password": password}})
    with Vault() as vault:
        environment = os.environ | vault.environment
        assert "no such secret" in checked(site, code=1, env=environment)[0]["problem"]
        vault.put("acme", password="old-" + PASSWORD)
        assert "login" in checked(site, code=1, env=environment)[0]["problem"]
        vault.put("acme", password=PASSWORD)
        assert [f["ok"] for f in checked(site, env=environment)] == [True, True]


def test_a_path_on_a_named_connection(site, servers):
    server = servers("pyftpdlib")
    (folder := server.folder()).put("below/a.csv")
    configure(site, {"acme": {"url": folder.url(), **server.settings()}})
    *_, below = checked(site, "--connection", "acme", "below")
    assert (below["location"], below["files"]) == (folder.url() + "/below", 1)
    assert "did you mean 'acme'?" in site.run("check", "--connection", "acne", code=2).stderr


def test_a_frozen_server_holds_up_no_other(site, servers):
    server = servers("pyftpdlib")
    with Proxy(server.port) as frozen, Proxy(server.port) as other:
        frozen.freeze()
        configure(
            site,
            {
                name: {"url": server.folder().url(port), "timeout": "1h", **server.settings(port)}
                for name, port in (("frozen", frozen.port), ("other", other.port))
            },
        )
        running = site.start(FILEBELL, "check")
        until(lambda: other.accepted)
        frozen.thaw()
        assert running.process.wait(60) == 0
    assert len(running.lines) == 4


def test_a_failed_name_lookup(monkeypatch):
    def fail(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    found = []
    assert not asyncio.run(check(plan(Catalogue(), ["ftp://localhost/in"], {}), found.append))
    assert found[0].problem == "the name lookup of localhost failed"
