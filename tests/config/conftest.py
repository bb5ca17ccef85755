from contextlib import closing

import pytest

from tests.support.definitions import Definitions


@pytest.fixture
def defined(tmp_path):
    with closing(Definitions(tmp_path)) as definitions:
        yield definitions
