import asyncio

import pytest

from filebell.model import Entry
from filebell.sources.remote.session import Listing
from filebell.sources.remote.walking import walk
from filebell.sources.transfer import Everything


def walked(folders):
    def listing(names):
        if isinstance(names, Exception):
            return names
        files = [Entry(name, 0, 0, 0, b"") for name in names if not name.endswith("/")]
        return Listing(files, [name[:-1] for name in names if name.endswith("/")])

    async def list_lot(lot):
        return [listing(folders[folder]) for folder in lot]

    async def pages():
        return [page async for page in walk(list_lot, "", Everything(), 2, lot_size=2)]

    [page] = asyncio.run(pages())
    return [entry.path for entry in page.entries], list(page.unreadable)


def test_a_name_that_leads_out_of_its_folder_is_reported_and_never_fires():
    listing = ["../evil", "/etc/passwd", "..", "../", "./", "a/../../b/", "good", "good"]
    assert walked({"": listing}) == (["good"], ["../evil", "/etc/passwd", ".."])


def test_an_unreadable_folder_hides_no_other_and_a_vanished_one_is_empty():
    folders = {
        "": ["a/", "b/", "c/"],
        "a/": PermissionError("denied"),
        "b/": FileNotFoundError(),
        "c/": ["x"],
    }
    assert walked(folders) == (["c/x"], ["a/"])


def test_a_lost_connection_fails_the_whole_listing():
    with pytest.raises(ConnectionError):
        walked({"": ["a/", "b/"], "a/": ["x"], "b/": ConnectionResetError()})
