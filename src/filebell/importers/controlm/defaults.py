"""Applies `Defaults`, from the top of the file down to the nearest folder."""

from typing import Any

from filebell.importers.controlm.fields import type_of
from filebell.importers.controlm.jobs import FOLDERS
from filebell.importers.json_tree import Object


def is_defaults(key: str, value: Any) -> bool:
    return key.lower() == "defaults" and isinstance(value, Object) and not type_of(value)


def with_defaults(own: Object, kind: str, defaults: list[Object]) -> dict[str, Any]:
    layers: list[dict[str, Any]] = []
    for level in defaults:
        keyed = {key: item for key, item in level.items() if _names_a_type(key, item)}
        plain = {key: item for key, item in level.items() if key not in keyed}
        if kind in FOLDERS:  # Its jobs are given the others.
            plain = {key: item for key, item in plain.items() if key.lower() == "ordermethod"}
        layers.append(plain)
        layers += (keyed[key] for key in sorted(keyed) if f"{kind}:".startswith(f"{key.lower()}:"))
    merged: dict[str, Any] = {}
    for layer in (*layers, own):
        for key, value in layer.items():
            earlier = merged.pop(key, None)
            if key == "When" and isinstance(earlier, dict) and isinstance(value, dict):
                value = earlier | value
            elif key == "Variables" and isinstance(earlier, list) and isinstance(value, list):
                value = earlier + value
            merged[key] = value
    return merged


def _names_a_type(key: str, value: Any) -> bool:
    is_type = key.lower() in (*FOLDERS, "job") or key.lower().startswith("job:")
    return is_type and isinstance(value, dict)
