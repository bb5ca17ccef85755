import base64

import pytest

from filebell.ledger import logbook
from filebell.ledger.logbook import LogLine
from tests.support.history import START, Past, write_history


@pytest.fixture
def ids(any_store, web):
    history = [
        Past("orders", "a.csv"),
        Past("orders", "b.csv", "failed"),
        Past("stock", "odd\udcff.csv", "failed"),
        Past("orders", "a.csv", kind="modified"),
    ]
    return web.ledger.write(write_history, history)


def listed(web, query, key="id"):
    """Follows `next` to the end."""
    items, page = [], {"next": ""}
    while page["next"] is not None:
        page = web.viewer.get(f"/api/v1/{query}&limit=2&cursor={page['next']}").json()
        items += [item[key] for item in page["items"]]
    return items


def test_filters_and_order(ids, web):
    for query, expected in {
        "": [3, 2, 1, 0],
        "sort=detected": [0, 1, 2, 3],
        "watch=orders&state=failed": [1],
        "watch=orders,stock&state=failed&state=due": [2, 1],
        "watch=nobody": [],
        "event=modified": [3],
        "kind=created&name=A.CSV": [0],
        "since=2023-11-14T22:13:21Z&until=2023-11-14T23:13:23+01:00": [2, 1],
        "since=2h": [],
    }.items():
        assert (query, listed(web, f"events?{query}")) == (query, [ids[n] for n in expected])


def test_an_event_has_its_attempts_its_exact_name_and_its_timeline(ids, web):
    event = web.viewer.get(f"/api/v1/events/{ids[2]}").json()
    assert (event["name"], event["attempts"][0]["output"]) == ("odd\ufffd.csv", "no such table")
    assert base64.b64decode(event["path_base64"]) == b"/in/stock/odd\xff.csv"
    timeline = web.viewer.get(f"/api/v1/events/{ids[3]}/timeline").json()["items"]
    assert [event["event"] for event in timeline] == ["created", "modified"]
    assert web.viewer.get("/api/v1/events/nothing").status_code == 404


def test_retry_and_replay_are_all_or_nothing_and_are_logged(ids, web):
    def post(path, **body):
        return web.operator.post(f"/api/v1/events/{path}", json=body)

    assert post("retry").status_code == 422
    assert post("retry", ids=[]).status_code == 422
    assert post("retry", ids=ids[:2]).status_code == 409
    assert post("replay", ids=[ids[0], "0" * 20]).status_code == 404
    assert listed(web, "events?state=due") == []
    wakes = web.wakes
    assert post(f"{ids[1]}/retry").json() == {"queued": 1, "watches": {"orders": 1}}
    assert web.wakes == wakes + 1
    assert post("retry", all=True).json() == {"queued": 1, "watches": {"stock": 1}}
    assert post(f"{ids[0]}/replay").status_code == post("replay", ids=ids[3:]).status_code == 200
    assert listed(web, "events?state=due") == ids[::-1]
    assert listed(web, "log?actor=token:operator&watch=orders&sort=time", "message") == [
        f"retried the event {ids[1]}",
        f"replayed the event {ids[0]}",
        f"replayed the event {ids[3]}",
    ]


def test_explain(web, site):
    (site.root / "inbox/a.csv").write_text("1")
    (site.root / "inbox/odd\udcff.csv").write_text("1")
    site.run("watch", "inbox", "--once", "--settle", "0", "--match", "*.csv", "--move-to", "done")
    [odd] = listed(web, "events?name=odd")
    assert web.viewer.get(f"/api/v1/events/{odd}").json()["moved_to"].endswith("odd\ufffd.csv")

    def explain(path):
        return web.viewer.get("/api/v1/explain", params={"path": path})

    assert explain("a.csv").json()["items"][0]["answer"].startswith("handled at")
    assert "*.csv" in explain(f"{site.root}/inbox/b.txt").json()["items"][0]["answer"]
    assert explain("/elsewhere/a.csv").status_code == 404
    assert explain("x/../../home/ledger.db").status_code == 422
    assert explain("x" * 4000).status_code in (404, 422)


def test_the_log_is_filtered(any_store, web):
    lines = [("info", "100% up", "a"), ("error", "1000 down", "a"), ("warning", "slow_!", "b")]
    web.ledger.write(
        logbook.add, [LogLine(START + n, *line, node="n1") for n, line in enumerate(lines)]
    )
    for query, expected in {
        "level=error,warning": [2, 1],
        "watch=a&sort=time": [0, 1],
        "q=100%25": [0],
        "q=_!": [2],
        "node=n1&since=2023-11-14T22:13:21&until=2023-11-15": [2, 1],
    }.items():
        assert listed(web, f"log?{query}", "message") == [lines[n][1] for n in expected]
