"""Connections that are refused, cut, frozen and shared."""

import asyncio
import random
from contextlib import suppress

import pytest

from filebell.config.connections import Secret
from filebell.errors import Unavailable
from filebell.sources import Sources, transfer
from tests.support.proxy import Proxy
from tests.support.servers.base import PASSWORD, free_port


@pytest.fixture
def proxy(server):
    with Proxy(server.port) as proxy:
        yield proxy


def run(work, url, connection):
    async def main():
        sources = Sources()
        try:
            return await work(sources.open(url, connection), sources)
        finally:
            sources.close()

    return asyncio.run(main())


async def names(source):
    return [entry.path for entry in await transfer.list_files(source, "")]


async def eventually(source):
    async with asyncio.timeout(60):
        while True:
            try:
                return await names(source)
            except Unavailable:
                await asyncio.sleep(0.1)


def test_a_closed_port_is_named(server):
    port = free_port()
    with pytest.raises(Unavailable, match=rf"{port}.* refused the connection"):
        run(lambda source, _: source.check(), server.url("in", port), server.connection(port))


def test_a_refused_login_is_tried_once_until_the_secret_is_rotated(server, proxy, tmp_path):
    folder, right, wrong = (
        server.folder(),
        server.settings(proxy.port),
        server.wrong_login(proxy.port),
    )
    [key] = [key for key in wrong if wrong[key] != right.get(key)]
    (secret := tmp_path / "secret").write_text(wrong[key] + "\n")

    async def work(source, _):
        errors = await asyncio.gather(*(source.check() for _ in range(10)), return_exceptions=True)
        assert all(
            isinstance(e, Unavailable) and "login" in str(e) and PASSWORD not in str(e)
            for e in errors
        )
        assert proxy.accepted == 1
        secret.write_text(right[key] + "\r\n")
        await source.check()

    run(
        work,
        folder.url(proxy.port),
        server.connection(proxy.port, **{key: Secret("file", str(secret))}),
    )


def test_a_connection_that_was_cut_while_idle_is_made_again_unnoticed(server, proxy):
    (folder := server.folder()).put("a")

    async def work(source, _):
        assert await names(source) == ["a"]
        proxy.cut()
        assert await names(source) == ["a"]

    run(work, folder.url(proxy.port), server.connection(proxy.port))


def test_a_frozen_server_meets_a_deadline_and_holds_up_no_other(server, proxy):
    (folder := server.folder()).put("a")

    async def work(source, sources):
        assert await eventually(source) == ["a"]
        proxy.freeze()
        stuck = asyncio.create_task(names(source))
        assert await names(sources.open(folder.url(), server.connection())) == ["a"]
        with pytest.raises(Unavailable, match="no answer"):
            await stuck
        proxy.thaw()
        assert await eventually(source) == ["a"]

    run(work, folder.url(proxy.port), server.connection(proxy.port, timeout=2))


def test_a_restarted_server(server):
    (folder := server.folder()).put("a")

    async def work(source, _):
        assert await names(source) == ["a"]
        server.stop()
        try:
            with pytest.raises(Unavailable):
                await names(source)
        finally:
            server.start()
        assert await eventually(source) == ["a"]

    run(work, folder.url(), server.connection())


def test_thirty_sources_share_the_sessions_of_one_connection(server, proxy):
    folder, connection = server.folder(), server.connection(proxy.port, max_connections=2)
    for number in range(5):
        folder.put(f"{number}/a")

    async def work(_, sources):
        many = [sources.open(folder.url(proxy.port), connection) for _ in range(30)]
        assert {len(found) for found in await asyncio.gather(*map(names, many))} == {5}

    run(work, folder.url(proxy.port), connection)
    assert proxy.most_open <= 2


def test_a_download_that_is_cut_is_never_taken_for_whole(server, proxy):
    content = random.Random(1).randbytes(3_000_000)
    (folder := server.folder()).put("a", content)
    passed = 0

    def cut_once(data, upstream):
        nonlocal passed
        before, passed = passed, passed + len(data)
        return None if before < 1_000_000 <= passed else data

    async def work(source, _):
        await source.check()
        proxy.filter = cut_once
        with await asyncio.to_thread(source.open, "a") as file:
            assert file.read() == content

    run(work, folder.url(proxy.port), server.connection(proxy.port))


def test_a_download_that_stalls_half_way_meets_the_deadline(server, proxy):
    (folder := server.folder()).put("a", bytes(3_000_000))
    passed = 0

    def freeze_in_the_middle(data, upstream):
        nonlocal passed
        if (passed := passed + len(data)) > 1_000_000:
            proxy.freeze()
        return data

    async def work(source, _):
        await source.check()
        proxy.filter = freeze_in_the_middle
        with suppress(TimeoutError):  # FTP's data goes past the proxy, and arrives.
            (await asyncio.to_thread(source.open, "a")).close()
            return "ftp" in source.prefix
        return True

    assert run(work, folder.url(proxy.port), server.connection(proxy.port, timeout=3))
