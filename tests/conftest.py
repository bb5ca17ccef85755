import os
import subprocess

import pytest
from hypothesis import HealthCheck, settings

from tests.support.simulation import Simulation
from tests.support.site import Site

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI nothing may be skipped."""
    report = yield
    if report.skipped and os.environ.get("NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    for name in [
        name for name in os.environ if name.startswith(("FILEBELL_", "VAULT_", "AWS_PROFILE"))
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    monkeypatch.setenv("FILEBELL_HOME", str(tmp_path / "home"))


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder with an inbox, in which real filebell processes run."""
    monkeypatch.chdir(tmp_path)
    site = Site(tmp_path)
    yield site
    site.close()


@pytest.fixture
def sim(tmp_path):
    """The real engine, ledger and disk, on a clock that the test moves."""
    simulation = Simulation(tmp_path)
    yield simulation
    simulation.close()


@pytest.fixture
def tmpfs():
    """Mounts a small file system of its own on a folder."""
    mounted = []

    def mount(folder, size="16m"):
        folder.mkdir(exist_ok=True)
        command = ["mount", "-t", "tmpfs", "-o", f"size={size}", "filebell-test", folder]
        if subprocess.run(command, capture_output=True).returncode:
            pytest.skip("needs the right to mount")
        mounted.append(folder)
        return folder

    yield mount
    for folder in mounted:
        subprocess.run(["umount", "--lazy", folder], capture_output=True)


@pytest.fixture(scope="session")
def postgres():
    """One server for all tests. A test that stops it starts it again."""
    from tests.support.servers.postgres import Postgres

    with Postgres() as server:
        yield server


@pytest.fixture
def shared_store(_own_home, postgres, monkeypatch):
    """Puts the ledger, of this process and its children, in a new database. Gives its URL."""
    with postgres.database() as url:
        monkeypatch.setenv("FILEBELL_STORE", url)
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def any_store(request):
    """Runs the test on each store. List it before any fixture that opens the ledger."""
    if request.param == "postgresql":
        request.getfixturevalue("shared_store")
    return request.param
