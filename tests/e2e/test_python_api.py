import asyncio
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime

import pytest

import filebell
from tests.support.site import tree, until

ONCE = {"once": True, "settle": 0}


def fill(site, count):
    for number in range(count):
        site.write(str(number), mtime=1e9 + number)


def names(**options):
    return [(event.name, event.attempt) for event in filebell.watch("inbox", **ONCE, **options)]


def test_an_event_is_done_when_the_loop_asks_for_the_next(site):
    fill(site, 2)
    with filebell.watch(site.inbox, settle=0, move_to="done") as events:
        first = next(events)
        with first.open() as file:
            assert (file.read(), tree(site.done)) == (b"data", {})
        assert (first.event, first.path, first.size) == ("created", f"{site.inbox}/0", 4)
        assert (first.modified, first.files) == (datetime.fromtimestamp(1e9, UTC), None)
        assert first.to_dict()["id"] == first.id == site.log()[0]["id"]
        next(events)
        until(lambda: list(tree(site.done)) == ["0"])
    assert names() == [("1", 2)]


def test_an_exception_redelivers_only_the_event_that_was_held(site):
    fill(site, 500)

    def load():
        for event in filebell.watch("inbox", settle=0):
            if event.name == "300":
                raise KeyError

    with pytest.raises(KeyError):
        load()
    assert names() == [("300", 2), *((str(number), 1) for number in range(301, 500))]


def test_a_crash_redelivers_only_the_event_that_was_held(site):
    fill(site, 500)
    program = "import os, filebell\nfor e in filebell.watch('inbox', settle=0): e.name == '300' and os._exit(9)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    assert names() == [("300", 2), *((str(number), 1) for number in range(301, 500))]


def test_done_lets_the_loop_break_out(site):
    fill(site, 2)
    for event in filebell.watch("inbox", settle=0, delete=True):
        event.done()
        break
    assert (list(tree(site.inbox)), names()) == (["1"], [("1", 1)])


def test_a_program_that_ends_after_done_has_archived_the_file(site):
    fill(site, 1)
    program = "import filebell; events = filebell.watch('inbox', settle=0, move_to='done'); next(events).done()"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert (list(tree(site.done)), ended.stderr) == (["0"], b"")


def test_fail(site):
    fill(site, 2)
    for event in filebell.watch("inbox", **ONCE, retries=1, failed_to="failed", move_to="done"):
        if event.name == "0":
            event.fail(f"no header, try {event.attempt}")
    assert (list(tree("failed")), list(tree(site.done))) == (["0"], ["1"])
    assert "no header, try 2" in site.explain("inbox/0")
    with pytest.raises(filebell.FilebellError, match="already settled"):
        event.fail("too late")


def test_a_folder_event(site):
    site.write("job/sub/a.csv")
    contents = []
    for event in filebell.watch(["inbox"], **ONCE, unit="folder"):
        for file in event.files:
            with event.open(file) as content:
                contents.append(content.read())
    assert contents == [b"data"]


def test_close_from_another_thread_ends_the_loop(site):
    events = filebell.watch("inbox")
    threading.Timer(0.05, events.close).start()
    assert list(events) == []


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("missing", {}, "does not exist"),
        ("inbox", {"settle": "soon"}, "not a duration"),
        ("inbox", {"delete": "false"}, "True or False"),
        ("inbox", {"moveto": "done"}, "Did you mean 'move_to'"),
    ],
)
def test_mistakes_raise_at_the_call(site, source, options, words):
    with pytest.raises(filebell.UsageError, match=words):
        filebell.watch(source, **options)


def test_awatch(site):
    async def main():
        async with filebell.awatch("inbox", move_to="done") as events:
            asyncio.get_running_loop().call_later(0.05, site.drop, "a.csv")
            assert (await anext(events)).name == "a.csv"
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(events), 0.05)
            site.drop("b.csv")
            assert (await anext(events)).name == "b.csv"
        async for event in filebell.awatch("inbox"):
            assert (event.name, event.attempt) == ("b.csv", 2)
            event.done()
            break
        assert [event async for event in filebell.awatch("inbox", **ONCE)] == []
        with pytest.raises(filebell.UsageError):
            await anext(filebell.awatch("missing"))

    asyncio.run(main())
    assert list(tree(site.done)) == ["a.csv"]


def test_importing_filebell_loads_no_engine():
    program = "import sys, filebell.cli; print({'asyncio', 'sqlalchemy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program]) == b"set()\n"


def test_an_exception_redelivers_also_when_the_same_iterator_is_looped_over_again(site):
    fill(site, 3)
    loaded = []
    with filebell.watch("inbox", **ONCE, delete=True) as events:
        for _ in range(2):
            with suppress(KeyError):
                for event in events:
                    if (event.name, event.attempt) == ("1", 1):
                        raise KeyError
                    loaded.append(event.name)
    assert (loaded, tree(site.inbox)) == (["0", "1", "2"], {})
