"""Blocks until files have come or gone, by the rules of a watch and with no ledger."""
