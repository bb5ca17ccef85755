import pytest

from filebell.ledger import logbook, watches
from filebell.ledger.schema import TABLES
from filebell.ledger.store import Ledger
from tests.support.servers.base import PASSWORD
from tests.support.site import QUICK, lines, sh

HANDLE = sh('test "$FILEBELL_NAME" != bad -o -e mended && echo "$FILEBELL_NAME" >> handled')
WATCH = ("watch", "inbox", "--once", *QUICK, "--retries", "0")


@pytest.fixture
def url(postgres):
    with postgres.database() as url:
        yield url


def contents(home):
    tables = [table.name for table in TABLES if table.name != "writers"]
    with Ledger(home) as ledger:
        return ledger.read(lambda tx: {t: set(tx.execute(f"SELECT * FROM {t}")) for t in tables})


def test_a_watch_goes_on_in_postgresql_where_it_left_off(site, url, monkeypatch):
    for name in ("bad", "odd\udcff\t\\N", *map(str, range(20))):
        site.write(name)
    site.run(*WATCH, *HANDLE, code=1)
    site.run("token", "create", "ci", "--role", "viewer")
    before, history = contents(site.root / "home"), site.log()

    said = site.run("copy-ledger", url).stderr
    assert ("22 events" in said, PASSWORD in said) == (True, False)
    assert site.json("log", "--json", "--store", url) == history
    monkeypatch.setenv("FILEBELL_STORE", url)
    assert contents(site.root / "home") == before
    with Ledger(site.root / "home") as ledger:
        assert ledger.write(watches.add, "next", True) == 2
        ledger.write(logbook.note, "test", "the sequence has moved on")

    site.write("new")
    (site.root / "mended").touch()
    site.run(*WATCH, *HANDLE)
    assert sorted(lines("handled")[21:]) == ["bad", "new"]
    assert "is not empty" in site.run("copy-ledger", code=2).stderr


def test_nothing_is_copied_from_no_ledger_or_from_one_in_use(site, url, postgres):
    assert "there is no ledger" in site.run("copy-ledger", url, code=2).stderr
    running = site.watch()
    assert f"process {running.process.pid}" in site.run("copy-ledger", url, code=2).stderr
    assert postgres.sql("SELECT * FROM pg_tables WHERE schemaname = 'filebell'", url) == []


def test_a_copy_that_comes_out_short_leaves_nothing(site, url, postgres):
    site.write("a")
    site.once()
    site.run("status", "--store", url)
    postgres.sql("CREATE RULE lose AS ON INSERT TO events DO INSTEAD NOTHING", url)
    assert "0 of the 1 rows of events" in site.run("copy-ledger", "--store", url, code=1).stderr
    assert postgres.sql("SELECT count(*) FROM watches", url) == [(0,)]


@pytest.mark.parametrize("as_option", [True, False])
def test_the_stores_password_reaches_no_command(site, url, monkeypatch, as_option):
    site.write("a")
    monkeypatch.setenv("FILEBELL_STORE", "" if as_option else url)
    ended = site.run(*WATCH, "-v", *["--store", url] * as_option, *sh("env > seen"))
    assert "FILEBELL_PATH=" in (seen := (site.root / "seen").read_text())
    assert PASSWORD not in seen + ended.stderr + ended.stdout
    assert not (site.root / "home/ledger.db").exists()
