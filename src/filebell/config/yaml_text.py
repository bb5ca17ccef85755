"""Writes definitions as YAML, laid out as a person would."""

import re
from typing import Any

import yaml

from filebell.config.shapes import Json

_WIDEST_IN_BRACES = 70
_BARE = (
    "match",
    "ignore",
    "regex",
    "paths",
    "path",
    "schedule",
    "expect",
    "precondition",
    "to",
    "brokers",
)


def to_yaml(sections: Json) -> str:
    parts = (
        yaml.serialize(
            _node({section: bodies}, 0),
            Dumper=yaml.CSafeDumper,
            allow_unicode=True,
            width=1_000_000,
        )
        for section, bodies in sections.items()
    )
    return "\n".join(parts)


def _node(value: Any, depth: int, key: str = "") -> yaml.Node:
    if isinstance(value, list) and len(value) == 1 and key in _BARE:
        value = value[0]
    if not isinstance(value, dict | list):
        return _scalar(value)
    inline = depth > 2 and key != "tasks" and _is_short(str(value))
    if isinstance(value, list):
        items = [_node(item, depth + 1) for item in value]
        return yaml.SequenceNode("tag:yaml.org,2002:seq", items, flow_style=inline)
    entries = [(_scalar(k), _node(item, depth + 1, k)) for k, item in value.items()]
    return yaml.MappingNode("tag:yaml.org,2002:map", entries, flow_style=inline)


def _is_short(text: str) -> bool:
    return len(text) <= _WIDEST_IN_BRACES and "\\n" not in text


def _scalar(value: Any) -> yaml.Node:
    node: yaml.ScalarNode = yaml.representer.SafeRepresenter().represent_data(value)  # type: ignore[assignment]
    if isinstance(value, str) and not value.isprintable():
        node.style = "|" if re.sub("[\n\t]", "", value).isprintable() else '"'
    return node
