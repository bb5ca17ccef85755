"""Places that hold files. Other packages add theirs under the entry point `filebell.sources`."""

from filebell.config.options import is_url
from filebell.errors import UsageError
from filebell.sources.base import Source
from filebell.sources.local import LocalSource


def open_source(location: str) -> Source:
    if not is_url(location):
        return LocalSource(location)
    from importlib.metadata import entry_points

    scheme = location.partition(":")[0].lower()
    for entry_point in entry_points(group="filebell.sources", name=scheme):
        source: Source = entry_point.load()(location)
        return source
    # The rest of the URL stays out of the message: it may hold a password.
    raise UsageError(f"no source is installed for {scheme}:// addresses", "Name a local folder.")
