"""The engine's tests again, where other tasks go on during each transaction."""

import math
import os

import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from filebell.engine import presence
from tests.e2e.test_python_api import (  # noqa: F401
    test_a_crash_redelivers_only_the_event_that_was_held,
    test_a_program_that_ends_after_done_has_archived_the_file,
)
from tests.engine import test_promises
from tests.engine.test_delivery import *  # noqa: F403
from tests.engine.test_identity_of_files import *  # noqa: F403

_EXAMPLES = int(os.environ.get("PROMISE_EXAMPLES", 15))


@pytest.fixture(autouse=True)
def _on_postgres(shared_store, monkeypatch):
    """Beats are timed on the database's clock, which is not simulated."""
    monkeypatch.setattr(presence, "BEAT", 1e6)
    monkeypatch.setattr(presence, "LEASE", math.inf)


def test_the_promises_hold(postgres, shared_store):
    class Promises(test_promises.Promises):
        def __init__(self):
            postgres.sql("DROP SCHEMA IF EXISTS filebell CASCADE", shared_store)
            super().__init__()

    search = settings(max_examples=_EXAMPLES, stateful_step_count=40, phases=[Phase.generate])
    run_state_machine_as_test(Promises, settings=search)
