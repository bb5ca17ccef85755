"""A cache for what is costly to work out for a folder."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

_KEPT = 256


class Recent(dict[K, V]):
    """Forgets its oldest items once it is full."""

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        for old in list(self)[:-_KEPT]:
            self.pop(old, None)
