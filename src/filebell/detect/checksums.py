"""Reads the checksum files that sha256sum, md5sum, BSD tools, certutil and people write."""

import re
from unicodedata import normalize

ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}
LARGEST_FILE = 64 * 1024 * 1024

_DIGEST = "|".join(f"[0-9a-fA-F]{{{length}}}" for length in ALGORITHMS)
_LINE_FORMS = [
    re.compile(rf"\\?(?P<digest>{_DIGEST})(?:\s+\*?(?P<name>.+))?"),
    re.compile(rf"\\?[\w-]+ ?\((?P<name>.+)\) ?= ?(?P<digest>{_DIGEST})"),
    re.compile(rf"(?P<name>.+)[\s:=](?P<digest>{_DIGEST})"),
]


def parse(content: bytes) -> dict[str, str]:
    """Digests by the name that each is given for, which is "" if there is none."""
    digests = {}
    for line in content.decode("utf-8-sig", "surrogateescape").replace("\r", "\n").split("\n"):
        line = line.strip()
        for form in _LINE_FORMS:
            if not line.startswith("#") and (found := form.fullmatch(line)):
                digests[plain((found["name"] or "").rstrip(" \t:="))] = found["digest"].lower()
                break
    return digests


def digest_for(name: str, digests: dict[str, str], shared: bool) -> str | None:
    """A file's own checksum file may call it anything; a shared one must name it."""
    if not shared and len(digests) == 1:
        return next(iter(digests.values()))
    return digests.get(plain(name))


def plain(name: str) -> str:
    return normalize("NFC", name).replace("\\", "/").removeprefix("./")
