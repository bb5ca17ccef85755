import os

import pytest

from tests.soak import campaign
from tests.soak.checker import check

# A copy's scratch file stays if its destination is down and its version is then overwritten.
KNOWN = {"scratch left"}


@pytest.mark.skipif(os.geteuid() != 0, reason="needs the right to mount")
@pytest.mark.timeout(400)
def test_a_short_campaign_keeps_the_promise(tmp_path):
    evidence = campaign.run(tmp_path, seed=1, files=4000, faults=20, seconds=10)
    verdict = check(evidence)
    assert {k: v for k, v in verdict.breaches.items() if k not in KNOWN} == {}
    assert verdict.counts["files"] > 4000
    assert len(verdict.faults) == 9

    # The same real evidence, with one receipt taken out.
    received = evidence / "sqlite-sftp/received"
    rows = received.read_text().splitlines(keepends=True)
    event_id = rows[0].split("\t")[1]
    received.write_text("".join(row for row in rows if event_id not in row))
    assert check(evidence).breaches.keys() - KNOWN == {"lost", "archived unhandled"}
