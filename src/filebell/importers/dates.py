"""Dates within imported text. Each is a placeholder between NULs, which no export's text holds."""

import re

MARK = re.compile("\0([^\0]*)\0")


def mark(placeholder: str) -> str:
    return f"\0{placeholder}\0"


def as_placeholders(text: str) -> str:
    """Neighbours are merged, so that a year and a month give {date:%Y%m}."""
    for day in ("date", "today"):
        text = re.sub(f"(?:\0{day}:[^\0]*\0){{2,}}", _merged, text)
    return MARK.sub(r"{\1}", text)


def _merged(found: re.Match[str]) -> str:
    parts = [part.split(":") for part in MARK.findall(found[0])]
    return mark(f"{parts[0][0]}:{''.join(form for _, form in parts)}")
