"""Reads an export, within limits."""

from filebell import text
from filebell.errors import UsageError, cause

LARGEST = 256 * 1024 * 1024
DEEPEST = 64


def read(file: str) -> bytes:
    try:
        with open(file, "rb") as stream:
            content = stream.read(LARGEST + 1)
    except OSError as error:
        raise UsageError(f"cannot read {file}: {cause(error)}", "Check the path.") from None
    if len(content) > LARGEST:
        raise UsageError(f"{file} is larger than {text.size(LARGEST)}", "Export it in parts.")
    if not content.strip():
        raise refusal(file, 1, "it is empty", "Export it again.")
    return content


def refusal(file: str, line: int, problem: str, hint: str) -> UsageError:
    return UsageError(f"{file}, line {line}: {problem}", hint)


def too_deep(file: str, line: int) -> UsageError:
    problem = f"it is nested more than {DEEPEST} deep"
    return refusal(file, line, problem, "Check that it is the right file.")
