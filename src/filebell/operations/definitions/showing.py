"""Definitions as people and other programs may see them."""

from copy import deepcopy
from dataclasses import replace

from filebell.config import sealing
from filebell.config.catalogue import SECTIONS, Catalogue, Document
from filebell.config.shapes import Json
from filebell.config.yaml_text import Commented, to_yaml
from filebell.text import inert

_MOSTLY_ONE = ("match", "ignore", "regex", "paths", "schedule", "expect", "precondition")


def with_switch(document: Document) -> Document:
    """With `enabled` saying what `enable` or `disable` has made it."""
    if document.enabled == replace(document, switch=None).enabled:
        return document
    return replace(document, body=document.body | {"enabled": document.enabled})


def shown(document: Document) -> Json:
    """Its body, with `{hidden: true}` for each plain secret. It may be saved again as it is."""
    return deepcopy(sealing.hide(with_switch(document)).body)


def _laid_out(body: Json) -> Commented:
    plainer = {key: body[key][0] for key in _MOSTLY_ONE if len(body.get(key) or ()) == 1}
    if tasks := body.get("tasks"):
        plainer["tasks"] = Commented({name: Commented(task) for name, task in tasks.items()})
    return Commented(body | plainer)


def export(catalogue: Catalogue) -> str:
    documents = catalogue.documents.values()
    sections: dict[str, dict[str, Commented]] = {
        s: {d.name: _laid_out(shown(d)) for d in documents if d.section == s} for s in SECTIONS
    }
    folders = sorted({inert(document.folder) for document in documents})
    heading = "".join(f"# Relative paths were written to count from {f}\n" for f in folders)
    return heading + to_yaml(sections)
