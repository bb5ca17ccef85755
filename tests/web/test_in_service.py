"""The API of the real `filebell serve`."""

import time

from prometheus_client.parser import text_string_to_metric_families

from tests.support.site import until


def test_a_file_fails_is_mended_and_is_retried_through_the_api(site):
    served = site.serve(None)
    api = served.api

    def metrics():
        families = text_string_to_metric_families(api.get(f"{served.url}/metrics").text)
        return {
            s.name.removeprefix("filebell_"): s.value for family in families for s in family.samples
        }

    def events(state):
        return api.get("/events", params={"state": state, "name": "a.csv"}).json()["items"]

    api.post("/actions", json={"name": "load", "shell": "exit 3"}).raise_for_status()
    watch = {
        "name": 'odd "name"',
        "paths": ["inbox"],
        "poll": True,
        "interval": "1h",
        "settle": 0,
        "stable_polls": 0,
        "actions": ["load"],
    }
    address = served.url + api.post("/watches", json=watch).raise_for_status().headers["location"]
    until(lambda: api.get(address).json()["status"]["last_scan"])
    site.write("a.csv")
    assert api.post(f"{address}/scan").status_code == 202
    until(lambda: events("failed"))
    found = metrics()
    assert (
        found["failed_events"],
        found["backlog_events"],
        found["watch_healthy"],
        found["healthy"],
    ) == (1, 0, 0, 1)
    assert 0 <= time.time() - found["last_scan_timestamp_seconds"] < 180
    assert api.get("/watches?status=failing").json()["total"] == 1
    [node] = api.get("/nodes?pool=default").json()["items"]
    assert (node["alive"], node["watches"], node["url"]) == (True, 1, served.url)

    api.post(f"{address}/disable").raise_for_status()
    until(lambda: api.get("/nodes").json()["items"][0]["watches"] == 0)
    api.patch("/actions/load", json={"shell": "true"}).raise_for_status()
    api.post(f"/events/{events('failed')[0]['id']}/retry").raise_for_status()
    found = metrics()
    assert (
        found["failed_events"],
        found["backlog_events"],
        found["oldest_due_age_seconds"] > 0,
    ) == (0, 1, True)
    api.post(f"{address}/enable").raise_for_status()
    until(lambda: events("done"))
    assert site.run("user", "link").stdout.startswith(f"{served.url}/signin?link=")
    assert served.stop() == 0
    assert "Traceback" not in served.stderr


def test_a_command_finds_filebell_though_it_is_not_on_the_path(site):
    config = {"actions": {"own": {"shell": "filebell --version"}}}
    served = site.serve(config, env={"PATH": "/usr/bin:/bin"})
    assert served.api.post("/actions/own/test").json()["ok"]
