"""Definitions in the store: from a file, from the API, and their secrets."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import date

import pytest
from sqlalchemy import select

from filebell.config.connections import Secret
from filebell.config.keyring import Keyring
from filebell.config.problems import BadDefinition
from filebell.errors import Conflict, NotFound, ReadOnly, UsageError
from filebell.ledger import counters
from filebell.ledger import definitions as rows
from filebell.ledger.query import Query
from filebell.ledger.site_tables import log_lines
from filebell.operations.definitions import assembly, draft, export, shown, users_of
from tests.support.definitions import SECRET, Definitions

FILE = """\
connections: {acme: {url: "ftp://me:hunter2@acme"}}
actions: {load: {command: load}}
watches:
  a: {paths: in, connection: acme, actions: load}
  b: {paths: in}
"""
HIDDEN = {"hidden": True}


def log(defined):
    query = Query(select(log_lines.c.actor, log_lines.c.message).order_by(log_lines.c.id))
    return defined.ledger.read(lambda tx: tx.rows(query))


def changes(defined):
    return defined.ledger.read(counters.read).get(counters.DEFINITIONS, 0)


def test_a_file_changes_only_what_differs(any_store, defined):
    assert len(defined.apply(FILE)) == 4
    assert (defined.apply("# Again\n" + FILE), changes(defined)) == ([], 1)
    before, defined.vetted = defined.load(), []
    changed = FILE.replace("command: load", "command: load, jobs: 2")
    assert defined.apply(changed) == ["changed the action 'load': jobs"]
    after = defined.load()
    assert after.watches["b"] is before.watches["b"]
    assert after.watches["a"].routes["created"][0].effort.jobs == 2
    assert [d.version for d in after.documents.values()] == [2, 1, 1, 1]
    assert defined.vetted == ["a"]
    assert defined.apply(changed.replace(SECRET, "new").replace("  b:", "  #")) == [
        "changed the connection 'acme': a secret",
        "removed the watch 'b'",
    ]
    assert log(defined)[-1] == ("file", "removed the watch 'b'")


def test_a_file_is_applied_whole_or_not_at_all(defined):
    defined.apply(FILE)
    before = defined.load()

    def vet(watch):
        raise UsageError("the command was not found", "Install it.")

    defined.vet = vet
    with pytest.raises(BadDefinition) as caught:
        defined.apply(FILE.replace("b: {paths: in}", "c: {paths: out}"))
    assert caught.value.messages == [
        f"{defined.file}:5: watches.c: the command was not found; install it."
    ]
    assert (defined.load(), changes(defined)) == (before, 1)


def test_an_emptied_file_removes_nothing(defined):
    assert defined.apply("") == []
    defined.apply(FILE)
    with pytest.raises(BadDefinition, match="the file is empty"):
        defined.apply("\n")
    assert len(defined.apply("{}")) == 4


def test_a_switch_holds_until_the_file_says_otherwise(any_store, defined):
    defined.apply(FILE)
    assert defined.switch(["a", "b"], False) == ["a", "b"]
    assert defined.switch(["a"], False) == []
    assert log(defined)[-1] == ("ann", "disabled the watch 'b'")
    for keys, enabled in ("settle: 1", False), ("enabled: false", False), ("enabled: true", True):
        defined.apply(FILE.replace("{paths: in}", f"{{paths: in, {keys}}}"))
        assert [watch.enabled for watch in defined.load().watches.values()] == [False, enabled]


def test_a_watch_that_would_take_files_is_neither_enabled_nor_saved(defined):
    defined.apply(FILE)
    body = {"paths": "in", "actions": "load", "after": "delete"}
    with pytest.raises(BadDefinition, match="'b' could match"):
        defined.save("watches", "c", body)
    defined.save("watches", "c", body | {"enabled": False})
    with pytest.raises(BadDefinition, match="'b' could match"):
        defined.switch(["c"], True)
    defined.switch(["b"], False)
    assert defined.switch(["c"], True) == ["c"]
    assert shown(defined.load().documents["watches", "c"])["enabled"] is True


def test_what_may_be_saved_and_deleted(any_store, defined):
    defined.apply(FILE)
    saved = defined.save("actions", "zip", {"shell": "gzip", "jobs": "2", "timeout": "10m"})
    assert (saved.version, saved.body) == (1, {"shell": "gzip", "jobs": 2, "timeout": "10m"})
    assert defined.save("actions", "zip", saved.body, 1) == saved
    defined.save("watches", "c", {"paths": "ftp://acme/c", "actions": "zip"})
    assert users_of(defined.load(), "connections", "acme") == [("watches", "a"), ("watches", "c")]
    for error, words, change in [
        (Conflict, "exists already", lambda: defined.save("actions", "zip", saved.body)),
        (Conflict, "changed since", lambda: defined.save("actions", "zip", saved.body, 7)),
        (Conflict, "used by watch 'c'", lambda: defined.delete("actions", "zip")),
        (ReadOnly, "filebell.yaml", lambda: defined.save("actions", "load", saved.body, 1)),
        (ReadOnly, "filebell.yaml", lambda: defined.delete("watches", "b")),
        (NotFound, "did you mean 'zip'", lambda: defined.delete("actions", "zipp")),
        (BadDefinition, "128 printable", lambda: defined.save("actions", "a\n", saved.body)),
        (BadDefinition, "watches.c.after: .*announces links", lambda: (
            defined.save("watches", "c", {"paths": "c", "actions": "zip", "after": "delete"}, 1),
            defined.save("actions", "zip", {"kafka": "a"}, 1),
        )),
    ]:  # fmt: skip
        with pytest.raises(error, match=words):
            change()
    defined.delete("watches", "c")
    defined.delete("actions", "zip", 1)
    assert list(defined.load().actions) == ["load"]


def test_a_file_and_the_api_refer_to_each_other(defined):
    defined.save("actions", "zip", {"shell": "gzip"})
    defined.apply(FILE.replace("actions: load}", "actions: zip}"))
    defined.save("watches", "c", {"paths": "c", "actions": "load"})
    with pytest.raises(
        BadDefinition, match="made in the console or the API: unknown action 'load'"
    ):
        defined.apply("{}")
    with pytest.raises(BadDefinition, match=r":6: watches.c: one made in the console"):
        defined.apply(FILE + "  c: {paths: other}")


def test_a_form_learns_where_each_problem_is(defined):
    body = {"paths": ["a", {"path": "b", "match": "/x"}], "depth": -1, "colour": "red"}
    with pytest.raises(BadDefinition) as caught:
        defined.ledger.read(draft, defined.keyring, "watches", "w", body, "/")
    assert {problem.keys for problem in caught.value.problems} == {
        ("watches", "w", "paths", "1", "match"),
        ("watches", "w", "depth"),
        ("watches", "w", "colour"),
    }
    assert defined.ledger.read(draft, defined.keyring, "watches", "w", {"paths": "a"}, "/").watches
    assert not defined.load().documents


WITH_SECRETS = [
    ("connections", {"url": "ftp://me:hunter2@a"}, {"url": "ftp://me@b"}),
    ("connections", {"url": "sftp://me@a", "passphrase": SECRET}, {"url": "sftp://you@a"}),
    ("connections", {"url": "s3://a", "access_key": "a", "secret_key": SECRET}, {"endpoint": "http://b"}),
    ("actions", {"http": "https://a/in", "secret": SECRET}, {"http": "http://a/in"}),
    ("actions", {"http": "https://me:hunter2@a", "headers": {"Authorization": SECRET}}, {"http": "https://b"}),
    ("actions", {"http": "https://chat/services/T1/hunter2hunter2hunter2", "secret": "s"}, {"http": {"env": "B"}}),
    ("actions", {"kafka": {"brokers": "a", "sasl": "plain", "user": "me", "password": SECRET}}, {"kafka": {"brokers": "b", "sasl": "plain", "user": "me", "password": HIDDEN}}),
    ("workflows", {"tasks": {"t": {"email": {"to": "a@b", "smtp": "smtp://me:hunter2@a"}}}}, {"tasks": {"t": {"email": {"to": "a@b", "smtp": "smtp://me@b", "password": HIDDEN}}}}),
]  # fmt: skip


@pytest.mark.parametrize(("section", "body", "elsewhere"), WITH_SECRETS)
def test_a_secret_is_sealed_hidden_and_kept_for_its_own_server(defined, section, body, elsewhere):
    seen = shown(defined.save(section, "x", body))
    first = getattr(defined.load(), section)["x"]
    defined.save(section, "x", seen | {"description": ""}, 1)
    catalogue = defined.load()
    assert getattr(catalogue, section)["x"] == first
    everything = (
        seen,
        export(catalogue),
        catalogue,
        log(defined),
        defined.ledger.read(rows.read_all),
    )
    assert SECRET not in repr(everything)
    with pytest.raises(BadDefinition, match="not sent to another server"):
        defined.save(section, "x", seen | elsewhere, 2)
    with pytest.raises(BadDefinition, match="not sent to another server"):
        defined.ledger.read(draft, defined.keyring, section, "x", seen | elsewhere, "/")
    with pytest.raises(BadDefinition, match="left out"):
        defined.save(section, "other", seen)


def test_the_variables_that_hold_secrets(defined):
    defined.save("actions", "a", {"http": {"env": "URL"}, "headers": {"X": {"vault": "a/b#c"}}})
    assert {"URL", "VAULT_TOKEN", "FILEBELL_KEY"} < defined.load().secret_variables
    assert "AWS_SECRET_ACCESS_KEY" not in defined.load().secret_variables
    defined.save("watches", "w", {"paths": "s3://bucket/in"})
    assert "AWS_SECRET_ACCESS_KEY" in defined.load().secret_variables


def test_an_export_becomes_the_file(defined):
    defined.save("connections", "acme", {"url": "ftp://me:hunter2@acme", "timeout": 5})
    defined.save("watches", "w", {"paths": ["a"], "connection": "acme", "recursive": True})
    defined.switch(["w"], False)
    before = defined.load()
    with pytest.raises(BadDefinition, match=r"acme.password: .*give the secret in its place"):
        defined.apply(export(before))
    defined.apply(export(before).replace("{hidden: true}", SECRET))
    assert defined.load().watches == before.watches
    assert {d.file for d in defined.load().documents.values()} == {str(defined.file)}


def test_under_another_key_only_what_needs_a_secret_is_broken(defined, tmp_path):
    defined.apply(FILE)
    defined.save("watches", "c", {"paths": "ftp://acme/c"})
    defined.keyring = Keyring(tmp_path / "other")
    catalogue = defined.load()
    assert list(catalogue.watches) == ["b"]
    assert "another key" in catalogue.broken["connections", "acme"]
    assert catalogue.broken["watches", "c"] == "its connection 'acme' is broken"
    defined.save("watches", "d", {"paths": "d"})
    with pytest.raises(BadDefinition, match="'acme' is broken"):
        defined.save("watches", "e", {"paths": "e", "connection": "acme"})
    defined.apply(FILE)
    assert defined.load().watches["c"].connections[0].password == Secret("text", SECRET)


@pytest.mark.parametrize("body", ["{", "[]", '{"paths": "a", "new_key": 1}'])
def test_a_row_that_cannot_be_read_spoils_no_other(defined, body):
    defined.apply(FILE)
    defined.ledger.write(rows.put, [rows.Row("watches", "odd", body, "/", None, None, 1)])
    assert (list(defined.load().watches), list(defined.load().broken)) == (
        ["a", "b"],
        [("watches", "odd")],
    )
    defined.delete("watches", "odd")


def test_holidays_are_stored_and_their_file_is_followed(defined):
    content, days = (
        "watches: {w: {paths: in, expect: {every: 1h, except: d}}}",
        defined.folder / "d",
    )
    assert defined.config(content).files == (str(defined.file), str(days))
    days.write_text("2027-12-25")
    defined.apply(content)
    days.write_text("2027-12-26")
    assert defined.apply(content) == ["changed the watch 'w': holidays"]
    days.unlink()
    assert defined.load().watches["w"].expect[0].holidays == {date(2027, 12, 26)}


def test_one_change_builds_one_definition(defined, monkeypatch):
    defined.apply(FILE + "".join(f"  w{n}: {{paths: w{n}, actions: load}}\n" for n in range(100)))
    defined.load()
    built, build = [], assembly.build
    monkeypatch.setattr(assembly, "build", lambda d, site: built.append(d.name) or build(d, site))
    defined.save("watches", "new", {"paths": "new", "connection": "acme"})
    assert "new" in defined.load().watches
    assert built == ["new"]


def test_of_writers_who_race_for_one_folder_one_wins(any_store, defined):
    defined.apply(FILE)
    start = threading.Barrier(4)

    def write(name):
        with closing(Definitions(defined.folder)) as own:
            start.wait()
            with suppress(BadDefinition):
                own.save("watches", name, {"paths": "x", "actions": "load", "after": "delete"})

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, "wxyz"))
    assert len(defined.load().watches) == 3
