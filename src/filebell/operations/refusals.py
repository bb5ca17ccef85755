"""Errors that the API answers with a status of their own."""

from filebell.errors import UsageError


class NotFound(UsageError):
    """Nothing has that name or id."""


class Conflict(UsageError):
    """What is stored stands in the way. Nothing was changed."""
