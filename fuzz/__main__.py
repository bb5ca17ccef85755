"""python -m fuzz [TARGET...]: runs each target in a process of its own, one after another."""

import argparse
import multiprocessing
import os
import sys
from pathlib import Path

import atheris

from fuzz.mutating import change_a_value
from fuzz.seeds import SEEDS

with atheris.instrument_imports(include=["filebell"], exclude=["filebell.ledger"]):
    from fuzz import files, listings, values

FOUND = Path(".fuzz").absolute()


def run(name: str, seconds: int) -> None:
    [target] = [getattr(part, name) for part in (files, listings, values) if hasattr(part, name)]
    (corpus := FOUND / name / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name]):
        (corpus / f"seed-{number}").write_bytes(seed)
    os.chdir(corpus.parent)  # Where the targets' files and the failing inputs go.
    limits = [f"-max_total_time={seconds}", "-timeout=10", "-max_len=8192"]
    arguments = [name, "corpus", *limits, "-verbosity=0", "-print_final_stats=1"]
    atheris.Setup(arguments, target, custom_mutator=change_a_value)
    atheris.Fuzz()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=", ".join(SEEDS))
    parser.add_argument("--seconds", type=int, default=40)
    options, failed = parser.parse_args(), []
    if unknown := set(options.targets) - SEEDS.keys():
        parser.error(f"no target {unknown.pop()}; choose from {', '.join(SEEDS)}")
    for name in options.targets or SEEDS:
        print(f"== {name}", flush=True)
        process = multiprocessing.get_context("fork").Process(
            target=run, args=(name, options.seconds)
        )
        process.start()
        process.join()
        failed += [str(FOUND / name)] if process.exitcode else []
    sys.exit(f"The inputs that fail are in {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
