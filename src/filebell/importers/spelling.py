"""Amounts and names as a person would write them."""

from filebell.text import inert

LONGEST_NAME = 128


def duration(seconds: float) -> str:
    whole = int(seconds)
    if whole > 2 * 3600 and whole % 3600 and not whole % 60:
        days, minutes = divmod(whole // 60, 1440)
        parts = zip((days, *divmod(minutes, 60)), "dhm", strict=True)
        return "".join(f"{amount}{unit}" for amount, unit in parts if amount)
    return _in_largest_unit(whole, {"d": 86400, "h": 3600, "m": 60}, "s")


def size(amount: int) -> str:
    return _in_largest_unit(amount, {"GB": 1 << 30, "MB": 1 << 20, "KB": 1 << 10}, "B")


def _in_largest_unit(amount: int, units: dict[str, int], smallest: str) -> str:
    exact = (f"{amount // each}{unit}" for unit, each in units.items() if not amount % each)
    return next(exact, f"{amount}{smallest}") if amount else f"0{smallest}"


def clock(minutes: int) -> str:
    return f"{minutes // 60 % 24:02}:{minutes % 60:02}"


def name(given: str) -> str:
    return (
        inert(given.strip()).replace("://", ":/").replace("<<", "< <")[:LONGEST_NAME].strip()
        or "unnamed"
    )


class Names:
    """Hands out names, each once."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        base = chosen = name(wanted)
        while chosen in self._uses:
            self._uses[base] += 1
            suffix = f" ({self._uses[base]})"
            chosen = base[: LONGEST_NAME - len(suffix)] + suffix
        self._uses[chosen] = 1
        return chosen
