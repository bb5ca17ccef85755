"""Runs the real command, as a user would."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

FILEBELL = str(Path(sys.executable).with_name("filebell"))
QUICK = ("--settle", "0")


def until(condition, seconds=60):
    """Waits for the condition to be true, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def tree(folder):
    """The content of each file below a folder, by its path."""
    found = {}
    for path in Path(folder).rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            found[str(path.relative_to(folder))] = path.read_bytes()
    return found


def sh(script):
    return ("--", "sh", "-c", script)


def lines(path):
    """The whole lines of a file that may not be there yet."""
    text = Path(path).read_bytes() if Path(path).exists() else b""
    return [os.fsdecode(line) for line in text.split(b"\n")[:-1]]


class Running:
    def __init__(self, argv, folder, number, **options):
        self._out, self._err = folder / f"stdout-{number}", folder / f"stderr-{number}"
        with open(self._out, "ab") as stdout, open(self._err, "ab") as stderr:
            options = {"stdout": stdout, "stderr": stderr, **options}
            self.process = subprocess.Popen(argv, **options)

    @property
    def stderr(self):
        return self._err.read_text()

    @property
    def lines(self):
        return lines(self._out)

    @property
    def events(self):
        return [json.loads(line) for line in self.lines]

    def fired(self, number):
        """Waits for this many events, and returns each one's kind and path."""
        until(lambda: len(self.lines) >= number)
        return [(event["event"], event["relpath"]) for event in self.events]

    def says(self, words):
        until(lambda: words in self.stderr or self.process.poll() is not None)
        assert words in self.stderr
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)


class Site:
    def __init__(self, root):
        self.root, self.inbox, self.done = root, root / "inbox", root / "done"
        self.inbox.mkdir()
        (root / "streams").mkdir()
        self._started, self._numbers = [], count()

    def start(self, *argv, **options):
        argv = [os.fspath(word) for word in argv]
        self._started.append(Running(argv, self.root / "streams", next(self._numbers), **options))
        return self._started[-1]

    def watch(self, *arguments, source="inbox", **options):
        return self.start(FILEBELL, "watch", source, *arguments, **options).says("watching")

    def serve(self, config, *arguments, **options):
        from tests.support.service import Served

        return Served(self, config, *arguments, **options)

    def run(self, *arguments, code=0, **options):
        ended = subprocess.run(
            [FILEBELL, *arguments], capture_output=True, text=True, timeout=120, **options
        )
        assert ended.returncode == code, ended.stderr
        assert "Traceback" not in ended.stderr
        return ended

    def json(self, *arguments, **options):
        return [
            json.loads(line) for line in self.run(*arguments, **options).stdout.split("\n")[:-1]
        ]

    def once(self, *arguments, source="inbox", **options):
        """The kind and path of each event of one run."""
        events = self.json("watch", source, "--once", *QUICK, *arguments, **options)
        return [(event["event"], event["relpath"]) for event in events]

    def status(self):
        [status] = self.json("status", "--json")
        return status

    def log(self):
        return self.json("log", "--json")

    def explain(self, path):
        [explanation] = self.json("explain", "--json", path)
        return explanation["answer"]

    def write(self, name, content=b"data", mtime=None, folder=None):
        path = (folder or self.inbox) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if mtime is not None:
            os.utime(path, (mtime, mtime))
        return path

    def drop(self, name, content=b"data", mtime=None):
        """Writes it elsewhere, and renames it into place."""
        staged = self.write(f"staged-{next(self._numbers)}", content, mtime, self.root)
        (self.inbox / name).parent.mkdir(parents=True, exist_ok=True)
        return staged.rename(self.inbox / name)

    def close(self):
        for started in self._started:
            started.process.kill()
            started.process.wait()
