"""`make fuzz` is run by hand, so this keeps its targets in step with the code."""

import pytest

from fuzz import files, listings, values
from fuzz.seeds import SEEDS


@pytest.mark.parametrize("name", SEEDS)
def test_a_target_holds_for_its_seeds(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [target] = [getattr(part, name) for part in (files, listings, values) if hasattr(part, name)]
    for seed in SEEDS[name]:
        target(seed)
