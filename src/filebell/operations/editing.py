"""Changes one definition from JSON that may have come from `listing.shown`."""

from dataclasses import dataclass
from typing import Any, Final

from filebell.config.catalogue import Section
from filebell.config.keyring import Keyring
from filebell.errors import Conflict
from filebell.ledger import counters
from filebell.ledger.query import Transaction
from filebell.operations import definitions, listing
from filebell.operations.definitions.drafts import Vet

NOT_OF_THE_BODY: Final = ("name", "version", "defined_in", "problem", "used_by", "status")
_SECRET_FORMS = ({"hidden"}, {"env"}, {"file"}, {"vault"})


def body_of(given: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in given.items() if key not in NOT_OF_THE_BODY}


def merged(old: Any, patch: Any) -> Any:
    """A JSON merge patch (RFC 7396), in which a secret counts as one value."""
    if not isinstance(patch, dict):
        return patch
    is_secret = isinstance(old, dict) and {*old} in _SECRET_FORMS and {*patch} in _SECRET_FORMS
    kept = dict(old) if isinstance(old, dict) and not is_secret else {}
    for key, value in patch.items():
        kept[key] = merged(kept.get(key), value)
        if value is None:
            del kept[key]
    return kept


@dataclass(frozen=True, kw_only=True)
class Edit:
    """With a `version`, a change made by another since that version is a `Conflict`."""

    keyring: Keyring
    folder: str
    vet: Vet
    actor: str
    section: Section
    name: str
    version: int | None = None

    def create(self, tx: Transaction, given: dict[str, Any]) -> None:
        self._save(tx, body_of(given), None)

    def put(self, tx: Transaction, given: dict[str, Any]) -> bool:
        """Returns whether it is new."""
        old = definitions.load(tx, self.keyring).documents.get((self.section, self.name))
        version = old.version if old and self.version is None else self.version
        self._save(tx, body_of(given), version)
        return old is None

    def patch(self, tx: Transaction, given: dict[str, Any]) -> None:
        counters.count(tx, counters.DEFINITIONS)  # Holds back other writers until it is saved.
        old = listing.find(definitions.load(tx, self.keyring), self.section, self.name)
        patch = body_of(given)
        if self.version not in (None, old.version):
            hint = "Read it again, and make your change to that."
            raise Conflict(f"the {old.title} has been changed since you read it", hint)
        # This much is allowed for a definition from the file too.
        if [*patch] == ["enabled"] and isinstance(on := patch["enabled"], bool):
            definitions.switch(tx, self.keyring, self.actor, self.section, [self.name], on)
        else:
            self._save(tx, merged(definitions.shown(old), patch), old.version)

    def delete(self, tx: Transaction) -> None:
        definitions.delete(tx, self.keyring, self.actor, self.section, self.name, self.version)

    def _save(self, tx: Transaction, body: dict[str, Any], version: int | None) -> None:
        which = self.section, self.name
        definitions.save(tx, self.keyring, self.actor, *which, body, self.folder, version, self.vet)
