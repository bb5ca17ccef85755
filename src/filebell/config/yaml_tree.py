"""Reads YAML into a tree that knows its lines, and in which every scalar is the text as typed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from filebell.config.problems import Place, Problems

DEEPEST = 32
MOST_VALUES = 1_000_000  # With each alias counted as all that it stands for.
_CHARACTERS_A_VALUE = 100

HIDDEN = "(not shown)"
_NAME = re.compile(r"\w[\w .-]{0,127}")
_NULLS = ("", "~", "null", "Null", "NULL")
_QUOTE_IT = "if it is part of a value, put the value in single quotes"
# The parser's own words may quote the file, so they only choose among ours.
_SYNTAX = {
    r"'\\t'": "a tab cannot indent; use spaces",
    "cannot start any token": f"no value can begin with this character; {_QUOTE_IT}",
    "escape": "a backslash in double quotes starts an escape; use single quotes",
    "quoted scalar": "a quote is not closed; close it",
    "flow (mapping|sequence|node)": "a { or [ is not closed, or a comma is missing; quote any "
    "value that holds one of , [ ] { }",
    "simple key": "a key has no colon and space after it; write key: value",
    "": "check the indentation here and on the line above, and quote any value that holds ': ' "
    "or begins with punctuation",
}


@dataclass(frozen=True, repr=False)
class Node:
    value: "str | list[Node] | dict[str, Node] | None"
    line: int  # Of its key, if it has one.
    label: str = ""  # Its key, as a message may show it.
    size: int = 1
    height: int = 0

    @property
    def entries(self) -> "dict[str, Node]":
        return self.value if isinstance(self.value, dict) else {}

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value


class _Unreadable(Exception):
    """Its arguments are a line and a message."""


def read_tree(content: bytes, problems: Problems) -> Node:
    """Raises if there is no tree to be had. Lesser problems are only collected."""
    builder = _Builder(YAML(typ="safe", pure=True).parse(content), problems)
    try:
        return builder.document()
    except _Unreadable as error:
        line, message = error.args
    except MarkedYAMLError as error:
        words = f"{error.context} {error.problem}"
        opened = re.search("quoted scalar|simple key|flow (mapping|sequence)", words)
        line = (error.context_mark if opened else error.problem_mark).line + 1
        message = "not valid YAML: " + next(v for k, v in _SYNTAX.items() if re.search(k, words))
        if pasted := re.search(rb"(?m)(^ *|:)\xc2\xa0", content):
            at = content.count(b"\n", 0, pasted.end()) + 1
            message += f"; line {at} has a no-break space, which must be a plain one"
    except ReaderError as error:
        # Its position counts characters once they are decoded, and bytes before.
        text = content.decode("utf-8" if error.encoding == "unicode" else "latin-1", "replace")
        line = text.count("\n", 0, error.position) + 1
        message = "a character is not printable UTF-8; remove it, or save the file as UTF-8"
    except (AssertionError, ValueError, OverflowError):  # From %YAML 1.3, or "\UFFFFFFFF".
        line, message = builder.line, "not valid YAML 1.2; check any %YAML line and \\U escape"
    problems.add(Place(line), message)
    raise problems.error()


class _Builder:
    def __init__(self, stream: Iterator[Any], problems: Problems) -> None:
        self._stream, self._problems = stream, problems
        self._anchors: dict[str, Node] = {}
        self.line = 1

    def document(self) -> Node:
        top = Node(None, 1)
        for event in self._stream:
            if isinstance(event, events.DocumentStartEvent):
                node = self._node(next(self._stream), 0)
                if top.value is None:
                    top = node
                elif node.value is not None:
                    raise _Unreadable(node.line, "a second document begins; remove the --- above")
        return top

    def _node(self, event: Any, depth: int) -> Node:
        self.line = line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise _Unreadable(line, f"* refers to no complete anchor above it; {_QUOTE_IT}")
            node = replace(self._anchors[event.anchor], line=line)
            _limit(line, node.size, depth + node.height)
            return node
        _limit(line, 1, depth)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise _Unreadable(line, f"! begins a tag, and filebell has none; {_QUOTE_IT}")
        if isinstance(event, events.ScalarEvent):
            is_null = not event.style and not event.tag and event.value in _NULLS
            size = 1 + len(event.value) // _CHARACTERS_A_VALUE
            node = Node(None if is_null else event.value, line, size=size)
        else:
            node = self._collection(event, line, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, start: Any, line: int, depth: int) -> Node:
        children, size, height = [], 1, 0
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            children.append(child := self._node(event, depth + 1))
            size, height = size + child.size, max(height, child.height + 1)
            _limit(child.line, size, depth)
        if isinstance(start, events.SequenceStartEvent):
            return Node(children, line, size=size, height=height)
        return Node(self._mapping(children, start.flow_style), line, size=size, height=height)

    def _mapping(self, children: list[Node], in_braces: bool) -> dict[str, Node]:
        own: dict[str, Node] = {}
        for key, node in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                raise _Unreadable(key.line, f"a key is not a word; {_QUOTE_IT}")
            # In braces, the rest of a password after a comma reads as a key with no value.
            is_name = _NAME.fullmatch(key.value) and not (in_braces and node.value is None)
            label = key.value if is_name else HIDDEN
            if first := own.get(key.value):
                message = f"the key {label!r} is already on line {first.line}; remove one of them"
                self._problems.add(Place(key.line), message)
            else:
                own[key.value] = replace(node, line=key.line, label=label)
        if merged := own.pop("<<", None):
            for base in merged.value if isinstance(merged.value, list) else [merged]:
                if not isinstance(base.value, dict):
                    raise _Unreadable(merged.line, "<< merges only mappings; write <<: *name")
                own |= {key: node for key, node in base.value.items() if key not in own}
        return own


def _limit(line: int, size: int, depth: int) -> None:
    if depth > DEEPEST:
        raise _Unreadable(line, f"values are nested more than {DEEPEST} deep; flatten them")
    if size > MOST_VALUES:
        raise _Unreadable(
            line, f"the file expands to more than {MOST_VALUES:,} values; use fewer aliases"
        )
