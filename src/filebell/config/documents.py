"""Makes a `Document` of a definition as it was written, in a file or as JSON."""

from collections.abc import Callable
from typing import Any

from filebell.config import holidays, value_types
from filebell.config.catalogue import Document, Section
from filebell.config.parsers import absolute
from filebell.config.problems import Place
from filebell.config.sections import RECORDS

_FIRST_KEY = {
    "connections": "url",
    "actions": "command",
    "watches": "paths",
    "workflows": "tasks",
}


def read_document(
    section: Section,
    name: str,
    written: Any,
    folder: str,
    file: str | None = None,
    dates_in: Callable[[str], list[str]] = holidays.read_file,
) -> Document:
    """Does not raise: see its `faults`. What it refers to is not looked at."""
    place, body, dates = Place((section, name)), dict[str, Any](), {}
    with place:
        value_types.name(name)
    if isinstance(written, dict):
        body = RECORDS[section].read(written, place) or {}
    else:
        place.refuse(f"expected keys; indent {_FIRST_KEY[section]}: and the others below its name")
    for typed, where in holidays.files_named(body, place):
        with where:
            path = absolute(typed, folder)
            dates[path] = dates_in(path)
    return Document(
        section=section,
        name=name,
        body=body,
        folder=folder,
        file=file,
        holidays=dates,
        faults=tuple(place.faults),
    )
