import pytest

from filebell.ledger.store import Ledger


@pytest.fixture
def ledger(any_store, tmp_path):
    with Ledger(tmp_path / "home") as ledger:
        yield ledger
