"""How each watcher is started. All write to one file, as their own output or their command's."""

import json
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager

from bench.harness import FILEBELL, PROGRAMS, running


@contextmanager
def _watching(argv, ready, output, **options):
    with open(output, "ab") as stdout, running(argv, ready, stdout=stdout, **options) as process:
        yield process


def filebell(*options):
    def start(bench, folder, output, command):
        placeholder = "{paths}" if "--batch" in options else "{path}"
        tail = ["--", *(placeholder if word == "FILE" else word for word in command)]
        argv = [FILEBELL, "watch", folder, *options, *(tail if command else [])]
        return _watching(argv, "watching", output, env=bench.environment())

    return start


def program(name, *arguments):
    def start(bench, folder, output, command):
        argv = [sys.executable, PROGRAMS / name, folder, *arguments, *command]
        return _watching(argv, "watching", output, env=bench.environment())

    return start


def inotifywait(jobs):
    """A `while read` loop, which keeps up to `jobs` commands going."""

    def start(bench, folder, output, command):
        line = " ".join('"$file"' if word == "FILE" else shlex.quote(word) for word in command)
        if jobs > 1:
            line = f"{line} & ((++started < {jobs})) || wait -n"
        script = (
            'inotifywait -m -e moved_to,close_write --format %w%f "$0"'
            f" | while IFS= read -r file; do {line}; done"
        )
        return _watching(
            ["bash" if jobs > 1 else "sh", "-c", script, folder], "established", output
        )

    return start


def watchman(jobs):
    """A trigger, with watchman's own settle time of 20 ms. It hands its files to xargs."""

    @contextmanager
    def start(bench, folder, output, command):
        state = bench.folder()
        files = [f"--{kind}={state}/{kind}" for kind in ("sockname", "logfile", "pidfile")]
        base = ["watchman", *files, f"--statefile={state}/state", "--no-save-state"]

        def ask(*request):
            client = [*base, "--no-spawn", "--no-local", "-j"]
            subprocess.run(
                client, input=json.dumps(request).encode(), capture_output=True, check=True
            )

        if "FILE" in command:
            command = ["xargs", "-r", "-n1", f"-P{jobs}", *command[:-1]]
        # watchman 4.9 opens a trigger's output file read-only, so a shell has to.
        command = ["sh", "-c", 'exec "$@" >>"$0"', str(output), *command]
        trigger = {"name": "bench", "expression": ["type", "f"], "command": command}
        with running([*base, "--foreground"]) as process:
            while not (state / "sockname").exists():
                time.sleep(0.01)
            ask("watch", str(folder))
            ask("trigger", str(folder), trigger | {"stdin": "NAME_PER_LINE"})
            time.sleep(0.2)
            yield process

    return start
