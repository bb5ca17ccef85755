"""Carries out the blocks of a rules file, side by side."""

import asyncio
import os
import re
import time
from collections.abc import Awaitable, Callable, Sequence

from filebell.config.logins import Logins
from filebell.config.wait import Wait
from filebell.ctmfw.parameters import to_wait
from filebell.ctmfw.rules import Block, Step
from filebell.errors import TimedOut
from filebell.log import log
from filebell.waiting.found import Found

DoWait = Callable[[Wait], Awaitable[Found]]

_GRACE = 30.0
_PIECES = re.compile(r"""%FILENAME%|\\.|\$\(|["'`()]""", re.IGNORECASE)
# How to say "this variable, as one piece of text" inside each kind of quote.
_VARIABLE = {"": '"${FILEBELL_PATH}"', '"': "${FILEBELL_PATH}", "'": "'\"${FILEBELL_PATH}\"'"}


class _Exit(Exception):
    """DO_EXIT, with its code."""


async def run(blocks: Sequence[Block], logins: Logins, do_wait: DoWait) -> int:
    """0 if every block ends well, and else the code of the first that does not."""
    waits = [to_wait(block.parameters, logins, time.time()) for block in blocks]
    tasks = [
        asyncio.create_task(_run_block(block, wait, logins, do_wait))
        for block, wait in zip(blocks, waits, strict=True)
    ]
    try:
        return next(filter(None, await asyncio.gather(*tasks)), 0)
    except _Exit as leaving:
        return int(leaving.args[0])
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _run_block(block: Block, wait: Wait, logins: Logins, do_wait: DoWait) -> int:
    cycle = block.parameters.get("cyclic_interval", 0) * 60
    while True:
        began = max(time.time(), wait.window.start)
        try:
            path, steps, usual = (await do_wait(wait)).path, block.then, 0
        except TimedOut as error:
            log.warning("%s", error)
            path, steps, usual = wait.paths[0], block.otherwise, error.exit_code
        code = await _do(steps, path, logins)
        if code is not None:
            return code
        if not cycle or began + cycle >= wait.window.stop:
            return usual
        await asyncio.sleep(began + cycle - time.time())


async def _do(steps: Sequence[Step], path: str, logins: Logins) -> int | None:
    """Returns the block's code, if a step ends it."""
    for action, argument in steps:
        match action:
            case "DO_CMD":
                await _command(argument, path, logins)
            case "DO_COND":
                log.warning("DO_COND %s is not carried out: nothing here takes events", argument)
            case "DO_EXIT":
                raise _Exit(argument or 0)
            case _:
                return 0 if action == "DO_OK" else int(argument or 1)
    return None


async def _command(text: str, path: str, logins: Logins) -> None:
    withheld = logins.secret_variables
    environment = {name: value for name, value in os.environ.items() if name not in withheld}
    child = await asyncio.create_subprocess_shell(
        as_script(text), env=environment | {"FILEBELL_PATH": path}
    )
    try:
        code = await child.wait()
    except asyncio.CancelledError:
        try:
            await asyncio.wait_for(child.wait(), _GRACE)
        except TimeoutError:
            child.kill()
        raise
    if code:
        log.warning("DO_CMD %s ended with exit %d", text, code)


def as_script(command: str) -> str:
    """With %FILENAME% as a variable, so that a file's name stays text."""
    # What is open at this point, innermost last. A subcommand has quotes of its own.
    opened = [""]

    def replace(found: re.Match[str]) -> str:
        piece, inner = found[0], opened[-1]
        if piece[0] == "%":
            return _VARIABLE.get(inner, _VARIABLE[""])
        if inner == "'":  # Nothing is special there, not even a backslash.
            if piece[-1] == "'":
                opened.pop()
        elif piece == {"$(": ")", "(": ")"}.get(inner, inner):
            opened.pop()
        elif piece in (("$(", "`") if inner == '"' else ("$(", "(", "`", '"', "'")):
            opened.append(piece)
        return piece

    return _PIECES.sub(replace, command)
