"""The conditions and ON blocks of an XML job, in the shape of the Automation API."""

import re
from typing import Any

from filebell.importers.json_tree import Object
from filebell.importers.xml_tree import Element

_ACTIONS = {
    "DOMAIL": "Action:Mail", "DOSHOUT": "Action:Notify", "DOREMEDY": "Action:Remedy",
    "DOOUTPUT": "Action:Output", "DOSYSOUT": "Action:Output", "OK": "Action:SetToOK",
    "NOTOK": "Action:SetToNotOK", "RERUN": "Action:Rerun",
}  # fmt: skip
_COMPARISONS = {"EQ": "=", "NE": "!=", "GT": ">", "GE": ">=", "LT": "<", "LE": "<="}


def typed(kind: str, line: int, **entries: Any) -> Object:
    return Object([("Type", kind), *entries.items()], line)


def rules_of(element: Element) -> list[Object]:
    return [*_events(element), *map(_on, element.all("ON"))]


def _event(element: Element) -> dict[str, str]:
    return {"Event": element.get("NAME"), "Date": element.get("ODATE")}


def _removes(element: Element) -> bool:
    return element.get("SIGN").upper() in ("-", "DEL")


def _events(element: Element) -> list[Object]:
    tokens: list[Any] = []
    for each in element.all("INCOND"):  # AND_OR ties a condition to the next.
        tokens += ["("] * each.get("OP").count("(") + [_event(each)]
        tokens += [")"] * each.get("OP").count(")")
        tokens.append("OR" if each.get("AND_OR").upper().startswith("O") else "AND")
    lists = {
        "WaitForEvents": tokens[:-1],
        "AddEvents": [_event(each) for each in element.all("OUTCOND") if not _removes(each)],
        "DeleteEvents": [_event(each) for each in element.all("OUTCOND") if _removes(each)],
    }
    return [typed(kind, element.line, Events=items) for kind, items in lists.items() if items]


def _on(element: Element) -> Object:
    code = element.get("CODE").strip().upper()
    status = re.fullmatch(r"OK|NOTOK|\*|COMPSTAT\s*(?:(EQ|NE|GT|GE|LT|LE)\s*|(?=[=!<>]))(.+)", code)
    found = typed(f"If:Output {element.get('CODE')}", element.line)
    if status and element.get("STMT") in ("", "*"):
        compared = _COMPARISONS.get(status[1], "") + status[2] if status[2] else code
        found |= {"Type": "If:CompletionStatus", "CompletionStatus": compared}
    for number, child in enumerate(element.children):
        kind = _ACTIONS.get(child.get("ACTION").upper() or child.tag, child.tag)
        if child.tag == "DOCOND":
            kind = "Event:Delete" if _removes(child) else "Event:Add"
        found[f"action {number}"] = typed(kind, child.line, **_event(child))
    return found
