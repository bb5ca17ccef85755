"""What the actions of one process are made with, and what those of one definition share."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar, cast

from filebell.actions.gate import Gate
from filebell.actions.outlet import Outlet
from filebell.config.actions import ActionDefinition
from filebell.sources import Sources

if TYPE_CHECKING:
    from filebell.config.keyring import Keyring


class Client(Protocol):
    async def close(self) -> None: ...


C = TypeVar("C", bound=Client)


@dataclass(frozen=True, kw_only=True)
class Use:
    """Where an action is used: in a watch, in a workflow's task, or in a test."""

    watch: str | None = None
    timezone: str | None = None
    moves_files: bool = False  # Whether a file may be moved after the action has run.
    parameters: Collection[str] = ()  # More placeholders, whose values each delivery brings.


@dataclass
class _Shared:
    definition: ActionDefinition
    gate: Gate = field(default_factory=Gate)
    client: Client | None = None
    users: int = 0


@dataclass(kw_only=True)
class Supplies:
    home: Path
    keyring: "Keyring"
    sources: Sources  # Lends its sessions through `Sources.through`.
    stdout: Outlet
    stderr: Outlet
    public_url: str = ""  # With no `/` at its end.
    public_url_is_given: bool = False  # Or else it is the listening address.
    secret_variables: set[str] = field(default_factory=set)  # Running commands' actions share it.
    _shared: dict[str, list[_Shared]] = field(default_factory=dict, init=False)

    def _of(self, definition: ActionDefinition) -> _Shared:
        versions = self._shared.setdefault(definition.name, [])
        found = next((shared for shared in versions if shared.definition == definition), None)
        if found is None:
            versions.append(found := _Shared(definition))
        return found

    def gate(self, definition: ActionDefinition) -> Gate:
        return self._of(definition).gate

    def client(self, definition: ActionDefinition, make: Callable[[], C]) -> C:
        """One for all the watches that use the action. Ask for it at each run."""
        shared = self._of(definition)
        shared.client = shared.client or make()
        return cast(C, shared.client)

    @contextmanager
    def using(self, definitions: Iterable[ActionDefinition]) -> Iterator[None]:
        """Keeps their clients open, though a reload replaces the definitions meanwhile."""
        used = [self._of(definition) for definition in definitions]
        for shared in used:
            shared.users += 1
        try:
            yield
        finally:
            for shared in used:
                shared.users -= 1

    async def release(self, keeping: Mapping[str, ActionDefinition] | None = None) -> None:
        """Closes every client or, with `keeping`, the idle ones of all other definitions."""
        for name, versions in list(self._shared.items()):
            for shared in list(versions):
                if keeping is None or not (shared.users or shared.definition == keeping.get(name)):
                    versions.remove(shared)
                    if shared.client:
                        await shared.client.close()
