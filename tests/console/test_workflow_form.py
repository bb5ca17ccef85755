import pytest
from playwright.sync_api import expect

from tests.console.visiting import check_accessible, shared_site
from tests.support.runs import Run, states

pytestmark = pytest.mark.xdist_group("console")

EVERYTHING = {
    "description": "All that a workflow can have",
    "enabled": False,
    "schedule": ["0 2 * * *", "30 14 1 * *"],
    "timezone": "Europe/Rome",
    "except": ["2027-12-25", "2027-12-26"],
    "missed": "once",
    "overlap": "queue",
    "day_starts": "07:00",
    "parameters": {"region": "eu", "blank": "", "size": "10"},
    "precondition": [{"path": ["/in/a_{date:%Y%m%d}.csv", "/in/b"], "timeout": "2h", "min_age": "5m", "enabled": False}, "/in/c"],
    "events": ["loaded", "unused"],
    "on_failure": ["tell"],
    "on_skip": ["tell"],
    "worker": "finance",
    "tasks": {
        "load": {"command": ["./load.sh", "{region}", "two words", ""], "retries": 2, "timeout": "90s", "jobs": 3},
        "script": {"shell": "echo one\necho 'two'\n", "allow_failure": True, "description": "<b>Note</b>"},
        "announce": {"raise": "loaded", "needs": ["load", "script"], "join": "any"},
        "hold": {"wait_event": "loaded", "timeout": "1h"},
        "flag": {"wait_file": {"path": "/in/go.flag", "delete": True, "min_size": "{size}", "stable_polls": 3}, "timeout": "1d"},
        "hook": {"http": "https://erp.example/hook", "secret": "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtMTIzNA==", "headers": {"X-Key": {"env": "KEY"}}},
        "mail": {"email": {"to": ["a@example.com", "b@example.com"], "smtp": "smtp://mail.example:587"}},
        "nap": {"sleep": "2h30m", "needs": {"hold": "finished", "flag": "succeeded"}, "join": "all"},
        "alert": {"action": "tell", "needs": {"load": "failed"}, "worker": "ops"},
        "stop": {"fail": "no load", "needs": "alert"},
    },
}  # fmt: skip


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with shared_site(tmp_path_factory) as site:
        yield site.serve({"actions": {"tell": {"shell": "echo told"}}})


def stored(served, name):
    body = served.api.get(f"/workflows/{name}").json()
    return {key: body[key] for key in body.keys() - {"name", "version"}}


def create(served, name, body):
    reply = served.api.post("/workflows", json={"name": name, **body})
    assert reply.status_code == 201, reply.text
    return stored(served, name)


def task(page, number):
    return page.locator("[data-key=tasks] > .items > .item").nth(number)


def add_task(page, name, kind, after=None, when="succeeds"):
    page.get_by_role("button", name="Add task").click()
    added = task(page, -1)
    added.get_by_role("textbox", name="Task", exact=True).fill(name)
    added.get_by_label("What it does").select_option(label=kind)
    if after:
        added.get_by_role("button", name="Add earlier task").click()
        added.get_by_role("combobox", name="Earlier task", exact=True).fill(after)
        added.get_by_role("combobox", name="When it").select_option(label=when)
    return added


def save(page, name):
    page.get_by_role("button", name="Save", exact=True).click()
    page.wait_for_url(f"/workflows/{name}")


def test_a_workflow_is_made_without_yaml_and_runs(served, visit):
    flag = served.site.write("go.flag")
    page = visit(served, "/new/workflows")
    page.get_by_role("textbox", name="Name", exact=True).fill("made")
    page.get_by_role("button", name="Add parameter").click()
    page.get_by_role("textbox", name="Parameter").fill("region")
    page.get_by_role("textbox", name="Value").fill("eu")
    page.get_by_role("textbox", name="Task", exact=True).fill("load")
    page.get_by_role("textbox", name="Command").fill("echo in {region}")
    add_task(page, "announce", "Raise an event", "load").get_by_label("Event to raise").press_sequentially("loaded")  # fmt: skip
    add_task(page, "hold", "Wait for an event").get_by_label("Event to wait for").fill("loaded")
    alert = add_task(page, "alert", "Run a saved action", "lod", "fails")
    alert.locator("[name=action]").select_option("tell")
    page.get_by_role("textbox", name="Schedule").fill("0 2 1 1 *")
    page.get_by_role("button", name="Add precondition").click()
    page.get_by_role("textbox", name="Path").fill(str(flag))
    page.locator("[data-key=precondition] summary").first.click()
    page.get_by_role("textbox", name="Unchanged for").fill("0")

    page.get_by_role("button", name="Save", exact=True).click()
    expect(alert.locator(".problem")).to_contain_text("load")
    check_accessible(page)
    alert.get_by_role("combobox", name="Earlier task", exact=True).fill("load")
    save(page, "made")

    made = stored(served, "made")
    assert (made["events"], made["schedule"]) == (["loaded"], ["0 2 1 1 *"])
    run = Run.start(served, "made").ends()
    assert states(run) == dict.fromkeys(["(precondition)", "load", "announce", "hold"], "succeeded") | {"alert": "skipped"}  # fmt: skip
    assert run["tasks"]["load"]["output"].strip() == "in eu"


def test_what_the_form_did_not_touch_is_kept(served, visit):
    before = create(served, "whole", EVERYTHING)
    page = visit(served, "/edit/workflows/whole")
    page.get_by_role("textbox", name="Description").fill("Changed")
    task(page, 4).get_by_role("textbox", name="Path").fill("/in/other.flag")
    save(page, "whole")
    before["tasks"]["flag"]["wait_file"]["path"] = ["/in/other.flag"]
    assert stored(served, "whole") == before | {"description": "Changed"}


def test_needs_follow_a_task_that_is_renamed_or_removed(served, visit):
    tasks = {"a": {"sleep": 1}, "b": {"shell": "true", "retries": 2}}
    create(served, "chain", {"tasks": tasks | {"c": {"sleep": 1, "needs": {"a": "finished", "b": "failed"}}}})  # fmt: skip
    page = visit(served, "/edit/workflows/chain")
    task(page, 1).get_by_role("textbox", name="Task", exact=True).fill("renamed")
    task(page, 1).get_by_label("What it does").select_option(label="Fail the run")
    task(page, 1).get_by_label("Reason").fill("never")
    task(page, 0).get_by_role("button", name="Remove this task").click()
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(page.get_by_role("combobox", name="Earlier task", exact=True)).to_have_count(1)
    save(page, "chain")
    after = stored(served, "chain")["tasks"]
    assert [*after] == ["renamed", "c"]
    assert (after["renamed"], after["c"]["needs"]) == ({"fail": "never"}, {"renamed": "failed"})


def test_a_circle_and_a_second_editor_are_refused_with_the_input_kept(served, visit):
    create(served, "pair", {"tasks": {"a": {"sleep": 1}, "b": {"sleep": 1, "needs": "a"}}})
    page = visit(served, "/edit/workflows/pair")
    task(page, 0).get_by_role("button", name="Add earlier task").click()
    task(page, 0).get_by_role("combobox", name="Earlier task", exact=True).fill("b")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".problem")).to_be_visible()
    task(page, 0).get_by_role("button", name="Remove this earlier task").click()
    page.get_by_role("textbox", name="Description").fill("mine")
    served.api.patch("/workflows/pair", json={"timezone": "Asia/Tokyo"}).raise_for_status()
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("button", name="Bring in their changes").click()
    expect(page.get_by_label("Time zone")).to_have_value("Asia/Tokyo")
    save(page, "pair")
    after = stored(served, "pair")
    assert (after["description"], after["timezone"]) == ("mine", "Asia/Tokyo")
    assert "a" in after["tasks"]["b"]["needs"]
