"""Definitions, and the parsers of the values in them."""
