"""Usage: python -m tests.soak [--seed N] [--files N] [--faults N] [--seconds N]"""

import argparse
import os
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.soak import campaign, checker

parser = argparse.ArgumentParser(prog="python -m tests.soak")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--files", type=int, default=1_000_000)
parser.add_argument("--faults", type=int, default=1000)
parser.add_argument("--seconds", type=int, default=1080, help="over which both are spread")
parser.add_argument("--keep", action="store_true", help="keep the evidence of a run that passes")
options = parser.parse_args()
if os.geteuid():
    parser.error("it mounts file systems of its own, so run it as root")

signal.signal(signal.SIGTERM, signal.default_int_handler)  # It unmounts and ends its servers.
root, start = Path(tempfile.mkdtemp(prefix="filebell-soak-")), time.monotonic()


def tell(progress):
    print(f"{time.monotonic() - start:5.0f} s  {progress}", file=sys.stderr)


def listed(counts):
    return ", ".join(f"{number:,} {what}" for what, number in sorted(counts.items()))


tell(f"seed {options.seed}, in {root}")
size = options.files, options.faults, options.seconds
verdict = checker.check(campaign.run(root, options.seed, *size, tell))
tell("checked")
print(f"Files    {listed(verdict.counts)}")
print(f"Faults   {verdict.faults.total():,}: {listed(verdict.faults)}")
print(f"Repeats  {verdict.repeats.total():,}: {listed(verdict.repeats)}")
for (store, what), (early, late, samples) in verdict.growth.items():
    print(f"Growth   {store}, {samples} samples of one process: {early:g} to {late:g} {what}")
if not verdict.growth:
    print("Growth   not judged: no process lived long enough")
if verdict.counts["files"] < options.files or verdict.faults.total() < options.faults:
    verdict.breaches["too slow"].append("the time ran out before all files and faults were done")
for kind, cases in verdict.breaches.items():
    print(f"FAILED   {kind}: {len(cases):,}", *cases[:8], sep="\n           ")
if verdict.breaches or options.keep:
    print(f"The evidence and the logs are in {root}")
else:
    shutil.rmtree(root)
sys.exit(bool(verdict.breaches))
