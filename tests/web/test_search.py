import random
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filebell.ledger import history as past_events
from filebell.ledger import name_index, states
from filebell.ledger.store import Ledger
from filebell.operations import search
from filebell.operations.search import Search
from tests.support.history import START, Past, typical, write_history

KINDS = ["created", "modified", "deleted", "late"]


def ids_found(ledger, wanted, limit=50):
    cursor, found = None, []
    while True:
        page = ledger.read(search.events, ledger.home, wanted, cursor, limit)
        found += [line.event.id for line in page.items]
        if not (cursor := page.next):
            return found
        assert len(page.items) == limit


def index_all(ledger, tidy=False):
    while ledger.read(name_index.fill, ledger.home, tidy):
        pass


@pytest.fixture
def mixed(any_store, tmp_path):
    """The index of names covers the first two thirds."""
    pick = random.Random(1).choice
    history = [
        Past(
            pick("abc"),
            f"{pick(['', 'eu/'])}{pick(['Order', 'POS_', 'rare' if n % 9 == 0 else 'x'])}{n}.{pick(['csv', 'csv.gz'])}",
            pick(list(states.NEXT)),
            pick(KINDS),
            pick([0, 0, 4e9 - n, 4e9 + n]),
            pick(["", "load", "notify"]),
        )
        for n in range(300)
    ]
    with Ledger(tmp_path / "home") as ledger:
        ids = ledger.write(write_history, history[:200])
        index_all(ledger)
        ids += ledger.write(write_history, history[200:], 200)
        yield ledger, history, ids


@given(
    watches=st.lists(st.sampled_from("abz"), max_size=2),
    chosen=st.lists(st.sampled_from(list(states.NEXT)), max_size=3),
    kinds=st.lists(st.sampled_from(KINDS), max_size=2),
    since=st.none() | st.integers(0, 250),
    until=st.none() | st.integers(100, 300),
    name=st.sampled_from(
        ["", "", "order", "RARE", "s_1", "7", "*.csv", "pos_?.*", "eu/*1*.gz", "nothing"]
    ),
    newest_first=st.booleans(),
    limit=st.sampled_from([2, 7, 50]),
)
def test_the_pages_hold_exactly_the_events_that_match(
    mixed, watches, chosen, kinds, since, until, name, newest_first, limit
):
    ledger, history, ids = mixed

    def named(path):
        return name.lower() in path or any(
            fnmatchcase(part, name) for part in (path, path.split("/")[-1])
        )

    expected = [
        ids[n]
        for n, past in enumerate(history)
        if past.watch in (watches or "abc")
        and past.state in (chosen or states.NEXT)
        and past.kind in (kinds or KINDS)
        if (since or 0) <= n < (until or 300) and named(past.path.lower())
    ]
    times = {key: START + n for key, n in {"since": since, "until": until}.items() if n is not None}
    wanted = Search(
        watches=watches, states=chosen, kinds=kinds, name=name, newest_first=newest_first, **times
    )
    assert ids_found(ledger, wanted, limit) == expected[:: -1 if newest_first else 1]


def test_a_name_is_found_as_people_type_it(tmp_path):
    names = [
        "Cafe\u0301.csv",
        "STRASSE.csv",
        'say "hi" OR.txt',
        "a[1].csv",
        "100%.csv",
        "odd\udcff.csv",
        "unit/",
    ]
    typed = ["café", "straße", '"hi" OR', "a[1].*", "/in/w/100%.csv", " odd?.csv ", "un*t"]
    with Ledger(tmp_path) as ledger:
        ids = ledger.write(write_history, [Past("w", name) for name in names + ["filler"] * 9])
        for _ in ("without the index", "with it"):
            assert [ids_found(ledger, Search(name=name), 1) for name in typed] == [
                [id_] for id_ in ids[:7]
            ]
            index_all(ledger)


def test_the_index_may_be_damaged_stale_or_of_another_ledger(tmp_path):
    with Ledger(tmp_path / "a") as first, Ledger(tmp_path / "b") as ledger:
        first.write(write_history, [Past("w", "other")] * 99)
        index_all(first)
        ids = ledger.write(write_history, [Past("w", "needle"), *[Past("w", "hay")] * 6000])
        path = ledger.home / name_index.FILE_NAME
        path.write_bytes((first.home / name_index.FILE_NAME).read_bytes())
        assert ids_found(ledger, Search(name="needle")) == ids[:1]
        path.write_bytes(b"rubbish" * 1000)
        assert ids_found(ledger, Search(name="needle")) == ids[:1]
        with pytest.raises(OSError, match="not a database"):
            index_all(ledger)
        index_all(ledger)
        assert ids_found(ledger, Search(name="needle")) == ids[:1]
        assert path.stat().st_mode & 0o077 == 0

        def indexed(tx):
            with name_index.opened(tx, ledger.home) as index:
                return len(index.candidates(["hay"], search.Span(), 10_000))

        for _ in range(2):
            ledger.write(past_events.prune, 1, START + 5991, 0)
        assert (ledger.read(indexed), ids_found(ledger, Search(name="hay"))) == (
            6000,
            ids[:5990:-1],
        )
        index_all(ledger, tidy=True)
        assert ledger.read(indexed) == 10


@pytest.fixture(scope="module")
def small_and_large(tmp_path_factory):
    with (
        Ledger(tmp_path_factory.mktemp("small")) as small,
        Ledger(tmp_path_factory.mktemp("large")) as large,
    ):
        for ledger, count in ((small, 1000), (large, 30_000)):
            ledger.write(write_history, typical(count))
            index_all(ledger)
        yield small, large


@pytest.mark.parametrize("newest_first", [True, False])
@pytest.mark.parametrize(
    "wanted",
    [
        {},
        {"watches": ["quiet"]},
        {"watches": ["quiet", "busy-2"]},
        {"until": START + 500},
        {"since": START + 500},
        *({"states": [state]} for state in states.NEXT),
        *(
            {"states": [state], "watches": ["busy-0"]}
            for state in ("failed", "gone", "due", "done")
        ),
        {"states": ["failed"], "watches": ["busy-2"]},
        {"states": ["due"], "watches": ["busy-4"]},
        {"states": ["due"], "watches": ["busy-1"]},
        *({"kinds": [kind]} for kind in KINDS),
        {"kinds": ["deleted"], "watches": ["busy-2"]},
        {"kinds": ["deleted"], "states": ["done"]},
        {"kinds": ["created"], "states": ["failed"]},
        *({"name": name} for name in ("needle", "order", "absent", "*.xml")),
        {"name": ".csv", "states": ["failed"]},
        {"name": "needle", "states": ["done"]},
    ],
    ids=str,
)
def test_a_page_costs_no_more_in_a_long_history(small_and_large, wanted, newest_first):
    def steps(ledger):
        counted = []
        ledger._store._connection.set_progress_handler(lambda: counted.append(1), 10)
        ledger.read(search.events, ledger.home, Search(**wanted, newest_first=newest_first))
        ledger._store._connection.set_progress_handler(None, 0)
        return len(counted)

    small, large = map(steps, small_and_large)
    assert large <= 2 * small + 5
