"""Apache Camel as a contender. docs/camel.md explains the settings in programs/camel."""

import os
import time
from contextlib import contextmanager
from pathlib import Path

from bench.harness import PROGRAMS, rename_all, running, wait_for_words

JARS = Path(__file__).parents[1] / ".servers/camel"
SAFE, DEFAULTS = "Camel, safe", "Camel, defaults"
_FILES = PROGRAMS / "camel"
_JVM = (
    *("-Xms1g", "-Xmx2g", "-XX:+UseParallelGC"),
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.org.apache.camel.dsl.yaml=error",  # Advice on notation.
)


def is_installed():
    if not (found := any(JARS.glob("camel-main-*.jar"))):
        print("  Camel is not installed, and is left out: run tools/install-peers")
    return found


def both(contender):
    """`contender(settings)` for each of Camel's two configurations."""
    return {SAFE: contender("safe"), DEFAULTS: contender("defaults")} if is_installed() else {}


@contextmanager
def routing(bench, settings, route, output, **properties):
    """Runs one route, with a new store."""
    home = bench.folder()
    properties["camel.main.routesIncludePattern"] = f"file:{_FILES}/{route}.yaml"
    argv = ["java", *_JVM, *(f"-D{key}={value}" for key, value in properties.items())]
    argv += ["-cp", f"{JARS}/*", "org.apache.camel.main.Main", "-pl"]
    argv += [f"file:{_FILES}/common.properties,file:{_FILES}/{settings}.properties"]
    with (
        open(output, "ab") as stdout,
        open(home / "log", "wb") as log,
        running(argv, stdout=stdout, stderr=log, cwd=home, env=bench.environment()) as process,
    ):
        try:
            yield process
        finally:
            for line in (home / "log").read_text().splitlines()[:3]:
                print(f"  Camel's log: {line[:300]}")


def commands(settings):
    """Runs a command that prints one line, as those of `contenders` do, once it has warmed up."""

    @contextmanager
    def start(bench, folder, output, command):
        staging = bench.filled(names := bench.names(2000))
        run = {"program": command[0], "arguments": " ".join(command[1:])}
        with routing(bench, settings, "command", output, source=f"file:{folder}?", **run) as camel:
            rename_all(staging, folder, names)
            if wait_for_words(output, b"ns", len(names), patience=60) < len(names):
                raise RuntimeError("Camel did not get through its warm-up")
            time.sleep(0.2)
            rename_all(folder, staging, os.listdir(folder))
            time.sleep(1)
            os.truncate(output, 0)
            yield camel

    return start
