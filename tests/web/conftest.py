import time

import pytest

from filebell.ledger.postgres.transaction import SharedTransaction
from filebell.ledger.query import Transaction
from tests.support.web import Web


@pytest.fixture
def web(tmp_path):
    with Web(tmp_path) as web:
        yield web


@pytest.fixture
def later(monkeypatch):
    """Moves the store's clock."""

    def move(seconds):
        for kind in (Transaction, SharedTransaction):
            monkeypatch.setattr(kind, "now", lambda _: time.time() + seconds)

    return move
