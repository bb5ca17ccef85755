"""Writes definitions as a person would, and with comments, which libyaml's emitter cannot."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from filebell.text import inert

_WIDTH = 100
# Text that no version of YAML reads as anything else: in a block, and also between brackets.
_WORD = r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)(?:[^\W\d]|/)"
_AMOUNT = r"(?:[0-9]+(?:[dhms]|mo|y|[KMG]?B))+"
_PLAIN = re.compile(rf"{_WORD}(?:[^:#]|:(?=\S)|(?<=\S)#)*(?<! )|{_AMOUNT}")
_PLAIN_IN_BRACKETS = re.compile(rf"{_WORD}[\w ./()-]*(?<! )|{_AMOUNT}|--?[a-z]+")


@dataclass(slots=True)
class Commented:
    """A mapping that is written as a block, below its comments."""

    entries: dict[str, Any]
    comments: Sequence[str] = ()


def to_yaml(sections: Mapping[str, Mapping[str, Commented | dict[str, Any]]]) -> str:
    """With a blank line between definitions. Empty sections are left out."""
    blocks = (
        ("" if number else f"{section}:\n") + "\n".join(_lines({name: definition}, "  ")) + "\n"
        for section, definitions in sections.items()
        for number, (name, definition) in enumerate(definitions.items())
    )
    return "\n".join(blocks)


def _lines(entries: dict[str, Any], indent: str) -> Iterator[str]:
    for key, value in entries.items():
        head = f"{indent}{_text(key, in_brackets=False)}:"
        if isinstance(value, Commented):
            yield from (f"{indent}# {inert(comment)}" for comment in value.comments)
            yield head
            yield from _lines(value.entries, indent + "  ")
        elif isinstance(value, str):
            yield from _block_text(head, value, indent + "  ")
        elif len(line := f"{head} {_inline(value)}") <= _WIDTH or not _has_items(value):
            yield line
        elif isinstance(value, dict):
            yield head
            yield from _lines(value, indent + "  ")
        else:
            yield from _wrapped(head, value, indent + "  ")


def _has_items(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _wrapped(head: str, items: list[Any], indent: str) -> Iterator[str]:
    yield head
    line = f"{indent}["
    for number, item in enumerate(map(_inline, items)):
        if number and len(line) + len(item) >= _WIDTH:
            yield line.rstrip()
            line = f"{indent} "
        line += f"{item}, "
    yield line.removesuffix(", ") + "]"


def _block_text(head: str, text: str, indent: str) -> Iterator[str]:
    body = text.removesuffix("\n")
    rows = body.split("\n")
    printable = all(row.replace("\t", " ").isprintable() for row in rows)
    if "\n" in text and printable and body and body == body.strip():
        yield f"{head} |-" if body == text else f"{head} |"
        yield from (indent + row if row else "" for row in rows)
    else:
        yield f"{head} {_text(text, in_brackets=False)}"


def _inline(value: Any) -> str:
    if isinstance(value, str):
        return _text(value, in_brackets=True)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(k)}: {_inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return "null" if value is None else str(value).lower()


@lru_cache(maxsize=4096)
def _text(text: str, in_brackets: bool) -> str:
    if text.isprintable():
        if (_PLAIN_IN_BRACKETS if in_brackets else _PLAIN).fullmatch(text):
            return text
        if '"' in text or "\\" in text:
            return "'" + text.replace("'", "''") + "'"
        return f'"{text}"'
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(char: str) -> str:
    if char in '"\\':
        return "\\" + char
    return char if char.isprintable() else ascii(char)[1:-1]
