"""Real processes without what only Linux has. This stands in for other systems, and is not them."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.site import lines, sh, tree, until

# The libraries come first, since they would take the platform at its word.
AS_WINDOWS = """
import signal, sys, zoneinfo, click
sys.platform = "win32"
sys.modules.update(fcntl=None, resource=None, uvloop=None, inotify_simple=None)
del signal.SIGHUP, signal.SIGCHLD, signal.SIGIO, signal.SIGURG, signal.SIGKILL
import filebell.cli
"""
REFUSAL = "Windows is not supported. Run filebell on Linux"


@pytest.fixture
def plain_unix(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1] / "support/plain_unix"))


def test_a_watch_polls_settles_and_overwrites_nothing_on_a_plain_unix(site, plain_unix):
    site.write("a.csv", b"earlier", folder=site.done)
    site.write("a.csv", b"backlog")
    job = "--settle", "0.2", "--interval", "0.1", "--move-to", "done", *sh('cat "$FILEBELL_PATH" >> seen; echo >> seen')  # fmt: skip
    watch = site.watch(*job).says("no inotify")
    until(lambda: not tree(site.inbox))
    site.drop("b.csv", b"live")
    until(lambda: not tree(site.inbox))
    assert watch.stop() == 0
    assert lines("seen") == ["backlog", "live"]
    assert sorted(tree(site.done).values()) == [b"backlog", b"earlier", b"live"]
    assert tree(site.done)["a.csv"] == b"earlier"
    assert "Traceback" not in watch.stderr


def test_a_command_that_was_running_at_a_crash_runs_again_on_a_plain_unix(site, plain_unix):
    site.write("a.csv")
    script = 'echo "$FILEBELL_ID" >> seen; test -e again || kill -9 $PPID'
    job = "watch", "inbox", "--once", "--settle", "0", "--move-to", "done", *sh(script)
    site.run(*job, code=-signal.SIGKILL)
    Path("again").touch()
    site.run(*job)
    first, second = lines("seen")
    assert first == second != ""
    assert list(tree(site.done)) == ["a.csv"]


def test_a_wait_times_out_or_finds_its_file_on_a_plain_unix(site, plain_unix):
    quickly = "--settle", "0.2", "--interval", "0.1"
    site.run("wait", "inbox/*.csv", *quickly, "--timeout", "0.3", code=7)
    file = site.drop("a.csv")
    assert site.run("wait", "inbox/*.csv", *quickly).stdout == f"{file}\n"


def test_the_service_runs_a_watch_and_a_workflow_on_a_plain_unix(site, plain_unix):
    served = site.serve(
        """
        actions:
          load: {workflow: load}
        workflows:
          load: {tasks: {note: {shell: echo ran >> seen}}}
        watches:
          orders: {paths: inbox, settle: 0.2, interval: 0.1, actions: [load], after: {move: done}}
        """
    )
    site.drop("a.csv")
    until(lambda: "a.csv" in tree(site.done))
    assert lines("seen") == ["ran"]
    until(
        lambda: "no inotify" in json.dumps(served.api.get("/watches/orders").json()) + served.stderr
    )
    assert served.api.get(f"{served.url}/metrics").status_code == 200
    served.api.close()
    assert served.stop() == 0
    assert "Traceback" not in served.stderr


@pytest.mark.parametrize("words", [["watch", "inbox"], ["wait", "a.csv"], ["serve"], ["--help"]])
def test_on_windows_a_command_ends_with_one_line(words):
    program = [sys.executable, "-c", AS_WINDOWS + "filebell.cli.main()", *words]
    ended = subprocess.run(program, capture_output=True, text=True)
    [line] = ended.stderr.splitlines()
    assert line.startswith(f"filebell: {REFUSAL}")
    assert ended.returncode == 1


def test_on_windows_python_gets_an_error_of_ours():
    program = AS_WINDOWS + "try: filebell.watch('.')\nexcept filebell.FilebellError as e: print(e)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).startswith(REFUSAL)
