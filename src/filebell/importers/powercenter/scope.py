"""A workflow, or one use of a worklet within it."""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from filebell.importers.drafts import Place, Workflow
from filebell.importers.powercenter.values import Values
from filebell.importers.xml_tree import Element


def key(name: str) -> str:
    """Names are compared without their case, spaces and hyphens."""
    return re.sub(r"[\s_-]", "", name).lower()


def is_yes(value: str) -> bool:
    return value.strip().upper() in ("YES", "Y", "TRUE", "1")


def attributes(element: Element) -> dict[str, tuple[str, str]]:
    """The name and value of each, by its key."""
    pairs = ((each.get("NAME"), each.get("VALUE")) for each in element.all("ATTRIBUTE"))
    return {key(name): (name, value) for name, value in pairs}


def _definitions(element: Element) -> dict[tuple[str, str], Element]:
    return {
        (key(each.get("TYPE") if each.tag == "TASK" else each.tag), each.get("NAME").lower()): each
        for each in element.all("TASK", "SESSION", "WORKLET", "SCHEDULER")
    }


@dataclass(frozen=True)
class Scope:
    element: Element
    workflow: Workflow
    place: Place
    folder: str
    root: Element  # The workflow's.
    values: Values
    definitions: ChainMap[tuple[str, str], Element]  # Its own, and then the folder's.
    worklets: tuple[str, ...] = ()  # The names of the instances that lead to it.

    @classmethod
    def of_workflows(
        cls, repository: Element, folder: Element, file: Place, values: Values
    ) -> "Iterator[Scope]":
        shared, name = _definitions(folder), folder.get("NAME")
        for element in folder.all("WORKFLOW"):
            place = file.below(name, 1).below(element.get("NAME"), element.line)
            workflow = Workflow(element.get("NAME"), place, element.get("DESCRIPTION"))
            own = values.of_workflow(repository.get("NAME"), name, element)
            definitions = ChainMap(_definitions(element), shared)
            yield cls(element, workflow, place, name, element, own, definitions)

    def enter(self, worklet: Element, instance: str, place: Place) -> "Scope":
        return replace(
            self, element=worklet, place=place, worklets=(*self.worklets, instance),
            values=self.values.of_worklet(instance, worklet),
            definitions=ChainMap(_definitions(worklet), self.definitions.maps[-1]),
        )  # fmt: skip

    def definition(self, kind: str, name: str, is_shared: bool) -> Element | None:
        wanted = key(kind), name.lower()
        return (is_shared and self.definitions.maps[-1].get(wanted)) or self.definitions.get(wanted)

    @cached_property
    def events(self) -> dict[str, str]:
        """The names that it declares, by their lower case."""
        names = (event.get("NAME") for event in self.element.all("WORKFLOWEVENT"))
        return {name.lower(): name for name in names}

    def full_name(self, name: str) -> str:
        return ".".join((*self.worklets, name))
