"""Streams from and to servers, with one session for both ends."""

import asyncio
import random
import tempfile
from contextlib import aclosing, closing

import pytest

from filebell.sources import Sources, transfer
from filebell.sources.remote import streaming

CONTENT = random.Random(1).randbytes(3_500_000)


@pytest.fixture
def folder(server):
    (folder := server.folder()).put("a", CONTENT, mtime=1.7e9)
    return folder


@pytest.fixture
def run(server, folder, monkeypatch):
    monkeypatch.setattr(streaming, "AHEAD", 500_000)
    monkeypatch.delattr(tempfile, "TemporaryFile")

    async def never(*_):
        return False

    async def main(work):
        with closing(Sources()) as sources:
            source = sources.open(folder.url(), server.connection(max_connections=1))
            source.copy_from = never
            await source.check()
            [file] = await source.stat(["a"])
            await asyncio.wait_for(work(sources, source, file), 100)

    return lambda work: asyncio.run(main(work))


def copy(origin, file, destination, name, resumed=False):
    event_id = name.replace("/", "-")
    return transfer.copy(
        origin, {"": file}, destination, name, event_id, resumed=resumed, unchanged=None
    )


def test_more_copies_than_sessions_within_one_server(run, folder, monkeypatch):
    names = [f"out/{number}" for number in range(3)]

    async def work(sources, source, file):
        monkeypatch.setattr(source.session_type, "calls_at_once", min(2, source.calls_at_once))
        await asyncio.gather(*(copy(source, file, source, name) for name in names))
        assert await copy(source, file, source, names[0], resumed=True) == names[0]

    run(work)
    assert folder.tree() == dict.fromkeys(["a", *names], CONTENT)


def test_between_two_connections_to_a_host_that_takes_one(run, server, folder):
    async def work(sources, source, file):
        other = sources.open(folder.url(), server.connection(max_connections=1, timeout=59))
        await copy(source, file, other, "b")

    run(work)
    assert folder.tree() == {"a": CONTENT, "b": CONTENT}


def test_to_a_local_folder(run, tmp_path):
    async def work(sources, source, file):
        await copy(source, file, sources.open(str(tmp_path)), "b")
        assert (tmp_path / "b").stat().st_mtime_ns == file.modified

    run(work)
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("b", CONTENT)]


@pytest.mark.parametrize("to_disk", [False, True])
def test_an_original_that_breaks_off_leaves_no_copy(run, folder, tmp_path, to_disk):
    async def breaking(file):
        yield CONTENT
        raise ConnectionError("the origin is gone")

    async def work(sources, source, file):
        source.read = breaking
        with pytest.raises(ConnectionError, match="the origin is gone"):
            await copy(source, file, sources.open(str(tmp_path)) if to_disk else source, "b")

    run(work)
    assert (list(folder.tree()), list(tmp_path.iterdir())) == (["a"], [])


def test_a_stalled_reader_frees_its_session_and_never_joins_two_versions(run, folder, monkeypatch):
    async def work(sources, source, file):
        monkeypatch.setattr(source.session_type, "calls_at_once", 1)
        async with aclosing(source.read(file)) as blocks:
            got = [await anext(blocks)]
            assert await source.exists("a")
            folder.put("a", CONTENT[::-1], mtime=1.7e9 + 2)
            with pytest.raises(transfer.Changed):
                [got.append(block) async for block in blocks]
        assert CONTENT.startswith(b"".join(got))

    run(work)
