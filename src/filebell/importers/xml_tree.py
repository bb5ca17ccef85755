"""Reads XML into elements that know their lines. No DTD is loaded and no entity is defined."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from xml.parsers import expat

from filebell.importers.files import DEEPEST, refusal, too_deep

# Below a DOCTYPE, expat drops an unknown entity from an attribute without a word.
_ENTITY = re.compile(
    rb"<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|(&(?!#|(?:amp|lt|gt|quot|apos);))", re.DOTALL
)
_NO_ENTITIES = "Entities and DTDs are never loaded. Export it again, or write the text out."


@dataclass(slots=True, eq=False)
class Element:
    tag: str
    attributes: dict[str, str]
    line: int
    children: "list[Element]" = field(default_factory=list)

    def get(self, name: str, default: str = "") -> str:
        return self.attributes.get(name, default)

    def all(self, *tags: str) -> "list[Element]":
        return [child for child in self.children if child.tag in tags]

    def first(self, tag: str) -> "Element | None":
        """At any depth."""
        for child in self.children:
            if found := child if child.tag == tag else child.first(tag):
                return found
        return None


def read_xml(content: bytes, file: str, unwanted: Collection[str] = ()) -> Element:
    """Whatever is inside an unwanted element is not kept."""
    parser, top = expat.ParserCreate(), Element("", {}, 0)
    opened: list[Element | None] = [top]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(opened) > DEEPEST:
            raise too_deep(file, parser.CurrentLineNumber)
        element = None
        if (parent := opened[-1]) and parent.tag not in unwanted:
            parent.children.append(element := Element(tag, attributes, parser.CurrentLineNumber))
        opened.append(element)

    def doctype(name: str, system: str | None, public: str | None, has_subset: bool) -> None:
        if has_subset:
            problem = "its DOCTYPE declares entities or other markup"
            raise refusal(file, parser.CurrentLineNumber, problem, _NO_ENTITIES)

    parser.StartElementHandler, parser.StartDoctypeDeclHandler = start, doctype
    parser.EndElementHandler = lambda tag: opened.pop()
    # XML allows no blank line before its declaration, but a pasted file often has one.
    body = content.lstrip() if re.match(rb"\s+<\?xml", content) else content
    if skipped := content.count(b"\n", 0, len(content) - len(body)):
        body = body.replace(b">", b">" + b"\n" * skipped, 1)
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        problem = f"not valid XML: {expat.ErrorString(error.code)}"
        hint = "Check that it is the whole export, in the encoding that its first line names."
        raise refusal(file, error.lineno, problem, hint) from None
    except (LookupError, ValueError) as error:
        if type(error) not in (LookupError, ValueError):
            raise
        hint = "Convert it to UTF-8, and name that in its first line."
        raise refusal(file, 1, "its encoding cannot be read", hint) from None
    _refuse_entities(content.replace(b"\0", b""), file)
    return top.children[0]


def _refuse_entities(content: bytes, file: str) -> None:
    for found in _ENTITY.finditer(content if b"<!DOCTYPE" in content else b""):
        if found[1]:
            line = content.count(b"\n", 0, found.start()) + 1
            raise refusal(file, line, "it uses an entity that XML does not define", _NO_ENTITIES)
