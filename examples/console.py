"""`make console`: serves an example site from a temporary folder, and sends it files."""

import argparse
import math
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from itertools import count
from pathlib import Path

from filebell.ledger import tallies
from filebell.ledger.store import Ledger

NO_WATCH = 0
REGIONS = ("eu", "us", "asia")
FOLDERS = ("orders", "payroll", "ledger", "archive/orders", *(f"invoices/{r}" for r in REGIONS))


def send(number):
    rows = [f"A-{row},shop-{row % 9},{row % 90}.90" for row in range(random.randint(20, 2000))]
    if number % 20 == 2:
        rows[6] = "A-6,unknown,19.90"
    Path(f"orders/orders-{number:04}.csv").write_text("\n".join(["id,customer,sum", *rows, ""]))
    if number % 2:
        size = random.randint(20_000, 200_000)
        Path(f"invoices/{random.choice(REGIONS)}/INV-{number:04}.pdf").write_bytes(bytes(size))
    if number % 100 == 1:
        Path(f"ledger/ledger-{number // 100 + 1}.csv").write_text("account,sum\n4000,0\n")


def invent_a_day(tx):
    """Counts for the hours before the start, so that the chart has something to show."""
    for hours in range(1, 24):
        files = round(55 + 35 * math.sin(hours / 3) + random.uniform(-12, 12))
        tally = tallies.Tally(files, files, random.randint(3, 8) if hours % 7 == 4 else 0)
        tallies.add(tx, NO_WATCH, time.time() - 3600 * hours, tally)


def sign_in_link(service):
    while not (found := re.search(r"(http\S+link=\S+)\s", said := Path("serve.log").read_text())):
        if service.poll() is not None:
            sys.exit(f"{said}For another port: make console LISTEN=127.0.0.1:0")
        time.sleep(0.1)
    return found[1]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--listen", default="127.0.0.1:8355")
    listen, config = parser.parse_args().listen, Path(__file__).with_suffix(".yaml").resolve()
    ended = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: ended.set())
    with tempfile.TemporaryDirectory(prefix="filebell-") as folder:
        os.chdir(folder)
        for name in FOLDERS:
            os.makedirs(name)
        shutil.copy(config, "filebell.yaml")
        # Nothing of a real site's settings, such as its store, may reach this one.
        for name in [name for name in os.environ if name.startswith("FILEBELL_")]:
            del os.environ[name]
        os.environ["FILEBELL_HOME"] = f"{folder}/state"
        with (
            open("serve.log", "w") as log,
            subprocess.Popen(
                [sys.executable, "-m", "filebell", "serve", "--listen", listen],
                stdout=log,
                stderr=log,
                start_new_session=True,  # So that Ctrl-C stops it once, from here.
            ) as service,
        ):
            try:
                print(f"Sign in: {sign_in_link(service)}")
                with Ledger(Path(folder, "state")) as ledger:
                    ledger.write(invent_a_day)
                print(f"Files arrive in {folder}. Ctrl-C stops and removes it.", flush=True)
                for number in count(1):
                    send(number)
                    if ended.wait(0.2 if number < 8 else 4) or service.poll() is not None:
                        break
            finally:
                service.terminate()
    sys.exit(service.returncode)


main()
