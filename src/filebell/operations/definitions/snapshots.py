"""A workflow's definition as JSON, which a run keeps so that later changes leave it alone."""

from filebell.config.actions import ActionDefinition
from filebell.config.catalogue import Catalogue, Key
from filebell.config.keyring import Keyring
from filebell.config.shapes import Json
from filebell.config.workflows import Workflow
from filebell.errors import UsageError
from filebell.ledger.definitions import Row
from filebell.operations.definitions import stored
from filebell.operations.definitions.assembly import build
from filebell.operations.definitions.references import Site


def snapshot(catalogue: Catalogue, own: Key) -> list[Json]:
    """The actions that a workflow or an action uses, and last itself. Their secrets stay sealed."""
    used = sorted(key for key in catalogue.uses[own] if key[0] == "actions")
    documents = (catalogue.documents[key] for key in [*used, own])
    return [stored.to_row(document)._asdict() for document in documents]


def restore(
    snapshot: list[Json], catalogue: Catalogue, keyring: Keyring
) -> Workflow | ActionDefinition:
    """With today's connections. Raises `UsageError` if something that it needs has gone."""
    kept = [stored.from_row(Row(**row)) for row in snapshot]
    site = Site({**catalogue.documents, **{document.key: document for document in kept}}, keyring)
    site.built["connections"].update(catalogue.connections)
    for document in kept:
        if not (outcome := build(document, site)).built:
            problem = f"the {kept[-1].title} cannot go on as it began: {outcome.why_broken}"
            raise UsageError(problem.removesuffix("."))
        site.built[document.section][document.name] = outcome.built
    restored: Workflow | ActionDefinition = outcome.built
    return restored
