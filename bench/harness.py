"""Folders, processes, counting and printing for the benchmarks."""

import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

FILEBELL = str(Path(sys.executable).with_name("filebell"))
PROGRAMS = Path(__file__).with_name("programs")
CONTENT = b"2027-01-02,ACME,1234.50,EUR\n" * 8


class Lossy(Exception):
    """A run that loses or repeats a file has no time."""


@dataclass
class Bench:
    root: Path
    rounds: int
    scale: float
    idle_seconds: float

    def __post_init__(self):
        self._numbers = count()

    def folder(self):
        path = self.root / str(next(self._numbers))
        path.mkdir()
        return path

    def names(self, number, numbered=False):
        """Random names are the hard case: the ledger's index gets no help from their order."""
        chance = random.Random(number)
        scaled = max(10, int(number * self.scale))
        if numbered:
            return [f"order-{place:012}.csv" for place in range(scaled)]
        return [f"order-{chance.getrandbits(48):012x}.csv" for _ in range(scaled)]

    def filled(self, names):
        folder = self.folder()
        write_all(folder, names)
        os.sync()
        return folder

    def environment(self):
        os.sync()  # Or one contender's syncs would pay for what the last one wrote.
        return {**os.environ, "FILEBELL_HOME": str(self.folder())}

    def medians(self, contenders, measure):
        """Takes turns, so that a slow minute on the machine falls on all alike."""
        results = {name: [] for name in contenders}
        for _ in range(self.rounds):
            for name, contender in contenders.items():
                try:
                    results[name].append(measure(contender))
                except Lossy as error:
                    print(f"  {name}: {error}")
                    results[name].append(None)
        return {name: statistics.median(r) for name, r in results.items() if None not in r}


def write_all(folder, names):
    for name in names:
        descriptor = os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o644)
        os.write(descriptor, CONTENT)
        os.close(descriptor)


def rename_all(origin, folder, names):
    for name in names:
        os.rename(f"{origin}/{name}", f"{folder}/{name}")


def installed(program):
    if not shutil.which(program):
        print(f"  {program} is not installed, and is left out")
    return bool(shutil.which(program))


@contextmanager
def running(argv, ready=None, **options):
    """Starts a process group, and waits for the word `ready` on its stderr."""
    process = subprocess.Popen(argv, stderr=subprocess.PIPE, start_new_session=True, **options)
    try:
        while ready and ready.encode() not in (line := process.stderr.readline()):
            if not line:
                raise RuntimeError(f"{argv} ended before it was ready")
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()
        process.stderr.close()


def timed(argv, output, **options):
    """The seconds and the peak megabytes of a command that must succeed."""
    with open(output, "wb") as stdout:
        started = time.perf_counter()
        process = subprocess.Popen(argv, stdout=stdout, **options)
        peak = 0.0
        while True:
            # Not from rusage, which would count the memory of this process at the fork.
            with suppress(OSError, KeyError):
                peak = megabytes(process.pid, "VmHWM")
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.002)
                break
    if process.returncode:
        raise RuntimeError(f"{argv} exited with {process.returncode}")
    return time.perf_counter() - started, peak


def cpu_seconds(pid):
    """Of all its threads and its children, living or ended."""
    ended = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    living = [int(child) for path in lists for child in path.read_text().split()]
    own = time.clock_gettime((~pid << 3) | 2)  # The process's CPU clock, as clock_getcpuclockid.
    return own + sum(map(int, ended)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, living))


def megabytes(pid, field="VmRSS"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return int(dict(line.split(":", 1) for line in lines)[field].split()[0]) / 1024


def wait_for_words(output, word, number, patience=15):
    """Returns when the file holds this many, or has not grown for `patience` seconds."""
    seen, rest, grown = 0, b"", time.perf_counter()
    with open(output, "rb") as file:
        while seen < number and time.perf_counter() - grown < patience:
            if data := file.read():
                whole, _, rest = (rest + data).rpartition(b"\n")
                seen, grown = seen + whole.count(word), time.perf_counter()
            if seen < number:
                time.sleep(0.005)


def check_each_once(output, names):
    found = Counter()
    for line in Path(output).read_text().splitlines():
        words = [line.split('"name":"')[1].split('"')[0]] if line[:1] == "{" else line.split()
        found.update(word.rpartition("/")[2] for word in words)
    lost, repeated = sum(not found[n] for n in names), sum(found[n] > 1 for n in names)
    if lost or repeated:
        raise Lossy(f"lost {lost} and repeated {repeated} of {len(names)}")


def show(title, figures, unit, digits=2):
    print(f"\n{title}")
    for name, value in figures.items():
        print(f"  {name:<42}{value:>12,.{digits}f} {unit}")


def compare(what, value, *, at_most=None, at_least=None):
    target = f"at most {at_most:g}" if at_least is None else f"at least {at_least:g}"
    holds = value <= at_most if at_least is None else value >= at_least
    print(f"  > {what}: {value:.3g} ({target}: {'holds' if holds else 'MISSED'})", flush=True)
