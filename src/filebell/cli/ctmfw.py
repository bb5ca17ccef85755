"""`filebell ctmfw`, which is also what a link named `ctmfw` runs."""

import time

import click

from filebell.errors import FilebellError, UsageError


@click.command(
    "ctmfw",
    context_settings={
        "ignore_unknown_options": True,
        "allow_interspersed_args": False,
        "help_option_names": ["--help"],
    },
    options_metavar="",
    short_help="Wait as Control-M's file watcher utility does, with its arguments.",
)
@click.argument(
    "words", nargs=-1, type=click.UNPROCESSED, metavar="PATH [PARAMETER]... | -input FILE"
)
def command(words: tuple[str, ...]) -> int:
    """Takes the arguments of Control-M's ctmfw. Exits 0, 1 for an error, or 7 at the time limit.

    \b
     1  path                              7  time limit, in minutes (0: none)
     2  CREATE or DELETE                  8  check size under wildcards, Y or N (N)
     3  minimum size (0)                  9  start, HHMM or yyyymmddHHMM (NOW)
     4  seconds between searches (60)    10  stop, the same (0: none)
     5  seconds between size checks (10) 11  minimum age, like 2H10Min (NO_MIN_AGE)
     6  checks with no change (3)        12  maximum age (NO_MAX_AGE)
    """
    try:
        return _run(words)
    except UsageError as error:
        raise FilebellError(error.problem, error.hint) from None


def _run(words: tuple[str, ...]) -> int:
    from filebell.cli.waiting import print_found, run_waits, show_wait
    from filebell.config.logins import Logins
    from filebell.ctmfw.parameters import POSITIONS, read_parameters, to_wait

    logins, is_input = Logins({}), words and words[0].lower() == "-input"
    if not words or (words[0].startswith("-") and not (is_input and len(words) == 2)):
        raise UsageError("give a path and its parameters, or -input FILE", "See `ctmfw --help`.")
    if is_input:
        from filebell.ctmfw import rules, running

        blocks = rules.load(words[1])
        return run_waits(
            lambda scene: running.run(blocks, logins, lambda wait: show_wait(wait, scene)),
            logins,
            quiet=False,
        )
    wait = to_wait(read_parameters(POSITIONS, words), logins, time.time())
    found = run_waits(lambda scene: show_wait(wait, scene), logins, quiet=False)
    print_found(found, as_json=False)
    return 0
