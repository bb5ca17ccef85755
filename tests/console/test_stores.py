"""The pages of workflows on each store, with no node behind them."""

from sqlalchemy import update

from filebell.ledger import counters
from filebell.ledger.query import Query
from filebell.ledger.site_tables import definitions
from tests.support.web import Web


def test_a_failed_run_and_a_workflow_that_cannot_be_read_are_shown(any_store, tmp_path):
    def spoil(tx):
        tx.run(Query(update(definitions).values(body='{"tasks": {"a": {"novel": 1}}}')))
        counters.count(tx, counters.DEFINITIONS)

    with Web(tmp_path) as web:
        web.admin.put("/api/v1/workflows/close", json={"tasks": {"a": {"fail": "no ledger"}}})
        run = web.admin.post("/api/v1/runs", json={"workflow": "close"}).json()["id"]
        for page in ("/", "/workflows", "/workflows/close", "/runs"):
            assert f'href="/runs/{run}"' in web.viewer.get(page).text
        web.ledger.write(spoil)
        for page in ("/", "/workflows/close"):
            assert "novel" in web.admin.get(page).raise_for_status().text
        assert "error" in web.admin.get("/workflows").raise_for_status().text
        assert "no ledger" in web.admin.get(f"/runs/{run}").text
