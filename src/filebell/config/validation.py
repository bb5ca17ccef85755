"""Validates part of a config file with a model, and says on which line each error is."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ValidationError

from filebell.config.problems import Place, Problems, suggest
from filebell.config.yaml_tree import HIDDEN, Node

M = TypeVar("M", bound="Model")

NO_VALUE = "it has no value; give one, in quotes if it is null or begins with # or &"


class Model(BaseModel):
    advice: ClassVar[Mapping[str, str]] = {}  # For keys that people expect and it does not have.


def mapping(node: Node, keys: tuple[str, ...], problems: Problems) -> dict[str, Node]:
    if not isinstance(node.value, dict | None):
        message = "expected keys with values; write each as key: value, on a line of its own"
        problems.add(Place(node.line, keys), message)
    return node.entries


def refuse_unknown(
    node: Node,
    known: Iterable[str],
    keys: tuple[str, ...],
    problems: Problems,
    advice: Mapping[str, str] | None = None,
) -> None:
    for key in node.entries.keys() - known:
        entry = node.entries[key]
        if entry.label == HIDDEN:
            message = (
                "unknown key, not shown as it may hold a secret; put a space after each colon, "
                "and quote any value that holds a comma"
            )
        else:
            message = f"unknown key {key!r}; {(advice or {}).get(key) or suggest(key, known)}"
        problems.add(Place(entry.line, keys), message)


def validate(
    model: type[M], node: Node, keys: tuple[str, ...], problems: Problems, context: Any = None
) -> M | None:
    """The model's validators raise `ValueError` with the words to show."""
    refuse_unknown(node, model.model_fields, keys, problems, model.advice)
    values = {key: item.plain() for key, item in node.entries.items() if key in model.model_fields}
    try:
        return model.model_validate(values, context=context)
    except ValidationError as failure:
        for error in failure.errors():
            key = str(error["loc"][0])
            if error["type"] == "missing":
                problems.add(Place(node.line, keys), f"the key {key!r} is missing; add it")
                continue
            if error["input"] is None:
                message = NO_VALUE
            else:
                message = str(error.get("ctx", {}).get("error", error["msg"]))
            problems.add(Place(node.entries[key].line, (*keys, key)), message)
    return None
