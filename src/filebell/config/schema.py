"""The JSON Schema of a config file, for editors, and of each section, for the API."""

from filebell.config.catalogue import Section
from filebell.config.sections import RECORDS
from filebell.config.shapes import Json

_DESCRIPTIONS = {
    "connections": "Servers, and how to sign in to them.",
    "actions": "What can be done for a file or an alert.",
    "watches": "Folders, and the actions for their events.",
    "workflows": "Graphs of tasks.",
}


def section_schema(section: Section) -> Json:
    """Of one definition's body. It has no references, so it can stand anywhere."""
    return RECORDS[section].schema()


def file_schema() -> Json:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "filebell's config file",
        "type": "object",
        "properties": {
            section: {
                "description": _DESCRIPTIONS[section],
                "type": ["object", "null"],
                "additionalProperties": section_schema(section),
            }
            for section in RECORDS
        },
        "patternProperties": {"^x-": {"description": "Ignored: a place for anchors."}},
        "additionalProperties": False,
    }
