"""What the actions of one process are made with, and what those of one definition share."""

from collections.abc import Callable, Collection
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


@dataclass(kw_only=True)
class Supplies:
    home: Path
    keyring: "Keyring"
    sources: Sources  # Lends its sessions through `Sources.through`.
    stdout: Outlet
    stderr: Outlet
    public_url: str = ""  # With no `/` at its end.
    public_url_is_given: bool = False  # Or else it is the listening address.
    secret_variables: Collection[str] = ()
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

    async def release(self, unused: Callable[[ActionDefinition], bool] = lambda _: True) -> None:
        for versions in list(self._shared.values()):
            for shared in [shared for shared in versions if unused(shared.definition)]:
                versions.remove(shared)
                if shared.client:
                    await shared.client.close()
