import sqlite3

from bench.console import PAGES
from filebell.ledger import name_index
from filebell.operations import listing
from filebell.web.console import overview
from tests.support.history import typical, write_history
from tests.support.web import Web


def test_no_page_reads_more_in_a_longer_history(tmp_path, monkeypatch):
    """Counts SQLite's steps. Both histories have queues too long to be counted out."""
    counted, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: counted.append(1), 50)
        return connection

    monkeypatch.setattr(sqlite3, "connect", counting)
    monkeypatch.setattr(listing, "MOST_COUNTED", 20)
    monkeypatch.setattr(overview, "MOST_COUNTED", 20)

    def steps(count):
        (folder := tmp_path / str(count)).mkdir()
        with Web(folder) as web:
            history = typical(count)
            oldest = web.ledger.write(write_history, history)[0]
            while web.ledger.read(name_index.fill, web.home):
                pass
            for name in {past.watch for past in history}:
                web.admin.put(
                    f"/api/v1/watches/{name}", json={"paths": f"/in/{name}"}
                ).raise_for_status()
            for page in PAGES:
                counted.clear()
                web.admin.get(f"/{page.format(id=oldest)}").raise_for_status()
                yield page, len(counted)

    short, long = dict(steps(1000)), dict(steps(20_000))
    assert short["files"] > 0
    assert {p: (short[p], long[p]) for p in PAGES if long[p] > 2 * short[p] + 10} == {}
