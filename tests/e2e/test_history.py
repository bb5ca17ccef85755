"""status, log, explain, retry and replay."""

import re

import pytest

from tests.support.site import QUICK, lines, sh, tree, until

PICKY = sh(
    'echo "$FILEBELL_PATH $FILEBELL_ATTEMPT" >> runs; grep -q good "$FILEBELL_PATH" || { echo bad row >&2; exit 3; }'
)


def test_explain_in_plain_words(site):
    watch = site.watch("--match", "*.csv", "--settle", "1h")
    site.write("a.txt")
    site.write("a.csv")
    site.write("sub/b.csv")
    assert (
        site.run("explain", "inbox/a.txt").stdout
        == f"{site.inbox}/a.txt (inbox): not matched by *.csv\n"
    )
    assert re.fullmatch(r"unchanged for \d+ s of 3600", site.explain("a.csv"))
    assert "without --recursive" in site.explain("inbox/sub/b.csv")
    assert site.explain("inbox/b.csv").startswith("no such file")
    with open(site.inbox / "a.csv", "ab"):
        assert site.explain("inbox/a.csv") == "still open for writing"
    until(lambda: site.status()["waiting"] == 1)
    watch.stop()
    assert site.explain("inbox/a.csv").endswith("s of 3600; the watch is not running")
    assert "not in a watched folder" in site.run("explain", "/elsewhere/a", code=1).stderr


@pytest.mark.parametrize("running", [True, False])
def test_retry_finds_the_file_where_it_was_parked(site, running):
    options = *QUICK, "--move-to", "done", "--failed-to", "failed", *PICKY
    watch = site.watch(*options)
    site.write("a.csv", b"bad")
    until(lambda: [event["state"] for event in site.log()] == ["failed"])
    if not running:
        watch.stop()
    [event] = site.log()
    for path in ("inbox/a.csv", "failed/a.csv"):
        story = rf"failed at [\d :-]+ with exit 3: bad row; moved to .*; run filebell retry {event['id']}"
        assert re.fullmatch(story, site.explain(path))
    assert "filebell retry" in site.run("status").stdout
    site.write("a.csv", b"good now", folder=site.root / "failed")
    assert ("next starts" in site.run("retry", event["id"]).stderr) != running
    if not running:
        site.watch(*options)
    until(lambda: site.status()["done"])
    assert lines("runs") == [f"{site.inbox}/a.csv 1", f"{site.root}/failed/a.csv 2"]
    assert (tree(site.done), tree("failed"), site.status()["healthy"]) == (
        {"a.csv": b"good now"},
        {},
        True,
    )


def test_a_failure_stays_failed_over_a_restart_until_it_is_retried(site):
    site.write("a.csv", b"bad")
    site.run("watch", "inbox", "--once", *QUICK, *PICKY, code=1)
    site.watch(*QUICK, *PICKY).says("1 event failed earlier")
    site.write("b.csv", b"good")
    until(lambda: site.status()["done"])
    assert len(lines("runs")) == 2
    site.run("retry", "--watch", "inbox")
    until(lambda: len(lines("runs")) == 3)


def test_retry_goes_on_from_the_action_that_failed(site):
    site.write("a.csv")
    once = "watch", "inbox", "--once", *QUICK, "--copy-to", "copy", *sh("test -e mended")
    site.run(*once, code=1)
    (site.root / "mended").touch()
    site.run(*once)
    assert [(a["action"], a["attempt"]) for a in site.log()[0]["attempts"]] == [
        ("copy", 1),
        ("main", 1),
        ("main", 2),
    ]
    assert list(tree("copy")) == ["a.csv"]


def test_replay_runs_it_again_from_the_archive(site):
    site.write("a.csv", b"good")
    site.watch(*QUICK, "--move-to", "done", *PICKY)
    until(lambda: site.status()["done"])
    [event] = site.log()
    assert "filebell replay" in site.run("retry", event["id"], code=2).stderr
    site.run("replay", event["id"])
    until(lambda: [(e["state"], e["attempt"]) for e in site.log()] == [("done", 2)])
    assert (lines("runs")[1], list(tree(site.done))) == (f"{site.done}/a.csv 2", ["a.csv"])


def test_log_filters_and_limits(site):
    for number in range(5):
        site.write(str(number), b"good" if number else b"bad", mtime=1e9 + number)
    site.run("watch", "inbox", "--once", *QUICK, *PICKY, code=1)
    site.once("--name", "other")
    assert [e["name"] for e in site.json("log", "--json", "--watch", "inbox", "-n", "2")] == [
        "3",
        "4",
    ]
    assert [e["name"] for e in site.json("log", "--json", "--state", "failed")] == ["0"]
    assert "Did you mean 'other'" in site.run("log", "--watch", "othr", code=2).stderr
    assert "no event has the id" in site.run("replay", "f" * 20, code=2).stderr


def test_before_any_watch_has_run(site):
    assert "No watch has run" in site.run("status").stderr
    assert site.run("log", "--json").stdout == ""
    assert "no watch has run" in site.run("explain", "inbox/a", code=2).stderr
    assert not (site.root / "home").exists()


def test_quick_commands_that_print_the_same_each_keep_their_output(site):
    for number in range(40):
        site.write(str(number))
    site.run("watch", "inbox", "--once", "--settle", "0", "--", "echo", "same")
    assert [[a["output"] for a in event["attempts"]] for event in site.log()] == [["same\n"]] * 40
