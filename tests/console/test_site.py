"""The example site, and the wheel."""

import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx

from tests.support.site import until

CHECKOUT = Path(__file__).parents[2]


def test_the_example_site_has_something_of_everything_and_leaves_nothing(site, monkeypatch):
    monkeypatch.setenv("FILEBELL_STORE", "postgresql://127.0.0.1:1/of-a-real-site")
    example = site.start(
        sys.executable, CHECKOUT / "examples/console.py", "--listen", "127.0.0.1:0"
    )
    try:
        until(lambda: len(example.lines) == 2 or example.process.poll() is not None)
        link = example.lines[0].removeprefix("Sign in: ")
        folder = Path(re.search(r"in (.+)\. Ctrl-C", example.lines[1])[1])
        with httpx.Client(trust_env=False, follow_redirects=True, timeout=60) as client:
            home = client.get(link).url
            until(lambda: "2 of 4 watches need attention" in client.get(home).text)
            until(lambda: "waiting for the event approved" in client.get(home.join("/runs")).text)
        assert (folder / "archive/orders/orders-0001.csv").exists()
    finally:
        code = example.stop(signal.SIGINT)
    assert (code, example.stderr, folder.exists()) == (0, "", False)


def test_a_wheel_holds_the_templates_and_the_static_files(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    [wheel], source = tmp_path.glob("*.whl"), CHECKOUT / "src"
    wanted = {
        str(path.relative_to(source))
        for folder in ("templates", "static")
        for path in (source / "filebell/web/console" / folder).rglob("*.*")
    }
    assert "filebell/web/console/templates/forms/workflows.html" in wanted
    assert wanted <= {*zipfile.ZipFile(wheel).namelist()}
