"""The keys of each section, and the rules that hold among the keys of one definition."""

from filebell.config.catalogue import Section
from filebell.config.sections.actions import ACTION
from filebell.config.sections.connections import CONNECTION
from filebell.config.sections.watches import WATCH
from filebell.config.sections.workflows import WORKFLOW
from filebell.config.shapes import Record

RECORDS: dict[Section, Record] = {
    "connections": CONNECTION,
    "actions": ACTION,
    "watches": WATCH,
    "workflows": WORKFLOW,
}
