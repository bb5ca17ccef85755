import pytest

from tests.support.servers.kafka import Broker


@pytest.fixture(scope="session")
def broker():
    """The tests that use it are in one xdist group, so that one serves them all."""
    with Broker() as broker:
        yield broker
