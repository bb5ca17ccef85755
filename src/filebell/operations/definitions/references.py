"""How one definition finds the others, and remembers what it was told."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from filebell.config import parsers
from filebell.config.actions import ActionDefinition
from filebell.config.address import Address, is_url, parse_url
from filebell.config.catalogue import NOUNS, SECTIONS, Key, Section
from filebell.config.connections import Connection
from filebell.config.keyring import Keyring
from filebell.config.logins import serves
from filebell.config.problems import Place, label
from filebell.errors import UsageError
from filebell.operations.definitions.stored import Documents

T = TypeVar("T")


class Site:
    """The definitions, and those of them that have been built so far."""

    def __init__(self, documents: Documents, keyring: Keyring) -> None:
        self.documents, self.keyring = documents, keyring
        self.built: dict[Section, dict[str, Any]] = {section: {} for section in SECTIONS}
        self.names: dict[Section, list[str]] = {section: [] for section in SECTIONS}
        for section, name in documents:
            self.names[section].append(name)

    def find(self, section: Section, name: str) -> tuple[bool, Any]:
        """Whether it is defined, and what it is if it is sound."""
        return (section, name) in self.documents, self.built[section].get(name)

    def parameters_of(self, workflow: str) -> tuple[str, ...] | None:
        document = self.documents.get(("workflows", workflow))
        return tuple(document.body.get("parameters") or ()) if document else None

    def given_to(self, workflow: str) -> set[str]:
        """The parameters that actions and tasks start it with."""
        return self._given.get(workflow, set())

    @cached_property
    def _given(self) -> dict[str, set[str]]:
        bodies = [self.documents["actions", name].body for name in self.names["actions"]]
        for name in self.names["workflows"]:
            bodies += (self.documents["workflows", name].body.get("tasks") or {}).values()
        given: dict[str, set[str]] = {}
        for body in bodies:
            if body and body.get("workflow"):
                given.setdefault(body["workflow"], set()).update(body.get("parameters") or ())
        return given

    def connections_to(self, host: str) -> list[tuple[str, Address, Connection | None]]:
        return self._by_host.get(host.lower(), [])

    def fingerprint(self) -> str | None:
        try:
            return self.keyring.fingerprint
        except UsageError:
            return None

    @cached_property
    def _by_host(self) -> dict[str, list[tuple[str, Address, Connection | None]]]:
        """Broken ones too: what they would serve must not go anonymous instead."""
        found: dict[str, list[tuple[str, Address, Connection | None]]] = {}
        for name in sorted(self.names["connections"]):
            if url := self.documents["connections", name].body.get("url"):
                connection = self.built["connections"].get(name)
                address = connection.address if connection else parse_url(url)[0]
                found.setdefault(address.host.lower(), []).append((name, address, connection))
        return found


class References:
    """While `answers` still hold, the definition need not be built again."""

    def __init__(self, site: Site, has_faults: bool) -> None:
        self._site = site
        self.has_faults = has_faults  # If so, it is only being checked, and values may be missing.
        self.answers: dict[tuple[Any, ...], Any] = {}
        self.uses: set[Key] = set()
        self.connections: set[Connection] = set()  # Anonymous ones too.
        self.broken: list[Key] = []  # Those that it uses, and that have faults of their own.

    def ask(self, question: Callable[..., T], *about: Any) -> T:
        answer = self.answers[question, *about] = question(self._site, *about)
        return answer

    def _find(self, section: Section, name: str | None, place: Place) -> Any:
        if name is None:
            return None
        is_defined, found = self.ask(Site.find, section, name)
        self.uses.add((section, name))
        if not is_defined:
            place.unknown(NOUNS[section], name, self._site.names[section])
        elif found is None:
            self.broken.append((section, name))
        return found

    def action(self, name: str | None, place: Place) -> ActionDefinition | None:
        action: ActionDefinition | None = self._find("actions", name, place)
        return action

    def connection(self, name: str | None, place: Place) -> Connection | None:
        connection: Connection | None = self._find("connections", name, place)
        return connection

    def parameters_of(self, workflow: str, place: Place) -> Collection[str] | None:
        self.uses.add(("workflows", workflow))
        if (parameters := self.ask(Site.parameters_of, workflow)) is None:
            place.unknown("workflow", workflow, self._site.names["workflows"])
        return parameters

    def locate(
        self, location: str, folder: str, chosen: Connection | None
    ) -> tuple[str, Connection | None]:
        """As an absolute path, or as a URL with the connection that serves it."""
        if not is_url(location):
            if chosen:
                self.connections.add(chosen)
                return str(chosen.address.join(location)), chosen
            return parsers.absolute(location, folder), None
        address, _ = parse_url(location)
        if chosen and not serves(chosen.address, address):
            raise UsageError(
                "the URL is not on the connection that is named",
                "Give a path on that connection, or leave connection out.",
            )
        self.connections.add(connection := chosen or self._serving(address))
        address = (
            replace(connection.address, path=address.path) if address.path else connection.address
        )
        return str(address if address.path else address.join("")), connection

    def _serving(self, address: Address) -> Connection:
        named = self.ask(Site.connections_to, address.host)
        fits = {n: _fit(own, address) for n, own, _ in named if serves(own, address)}
        best = [name for name, fit in fits.items() if fit == max(fits.values())]
        if len(best) > 1:
            problem = (
                f"the connections {label(best[0])} and {label(best[1])} could both serve this URL"
            )
            raise UsageError(problem, "Name one with the key connection.")
        found = self.connection(best[0], Place()) if best else None
        return found or Connection(address=replace(address, path=""))


def _fit(connection: Address, wanted: Address) -> int:
    """Of the connections to one server, that whose own folder is nearest above is meant."""
    folder = connection.path.rstrip("/") + "/"
    return len(folder) if (wanted.path + "/").startswith(folder) else 0


def add_connection(known: dict[str, Connection], connection: Connection | None) -> None:
    if connection and known.setdefault(connection.address.server, connection) != connection:
        raise UsageError(
            "an earlier path reaches this server and user through another connection",
            "Use one connection for both.",
        )
