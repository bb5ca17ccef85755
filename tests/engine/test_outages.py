"""A receiver that is down, on the simulated clock."""

import asyncio

import pytest

from filebell.actions.base import Outcome

DOWN = Outcome("outage", "no connection")


def test_an_hour_of_outage_loses_nothing_and_costs_a_try_a_minute(sim):
    sim.start(jobs=8)
    sim.fails = lambda call: DOWN
    for number in range(200):
        sim.drop(str(number))
    sim.advance(3600)
    assert 50 < len(sim.calls) < 80
    assert "no connection" in sim.status().problems[0]
    sim.fails = lambda call: False
    sim.advance(125)
    assert sorted(call.relpath for call in sim.calls if call.succeeded) == sorted(
        map(str, range(200))
    )
    assert sim.status().healthy


def test_a_short_outage_keeps_the_order(sim):
    sim.start()
    sim.fails = lambda call: sim.now < 10 and DOWN
    for name in "abcd":
        sim.drop(name)
        sim.advance(0.5)
    sim.advance(20)
    assert [call.relpath for call in sim.calls if call.succeeded] == list("abcd")


def test_files_that_always_upset_the_receiver_do_not_hold_back_the_rest(sim):
    sim.start()
    sim.fails = lambda call: call.relpath.startswith("bad") and DOWN
    for name in ("bad1", "bad2", "bad3", "good1", "bad4", "good2"):
        sim.drop(name)
        sim.advance(0.1)
    sim.advance(240)
    assert sorted(call.relpath for call in sim.calls if call.succeeded) == ["good1", "good2"]
    sim.advance(3600)
    sim.drop("good3")
    sim.advance(61)
    assert [call.relpath for call in sim.calls if call.succeeded][2:] == ["good3"]


def test_the_pause_that_the_receiver_asks_for_is_kept(sim):
    sim.start()
    sim.fails = lambda call: len(sim.calls) == 1 and Outcome("outage", "429", retry_after=200)
    sim.drop("a")
    sim.advance(1)
    sim.drop("b")
    sim.advance(300)
    first, *rest = sim.calls
    assert [(call.relpath, round(call.at - first.at)) for call in rest] == [("a", 200), ("b", 200)]


def test_an_outage_uses_no_retries_even_across_a_restart(sim):
    sim.start(retries=2)
    sim.fails = lambda call: DOWN
    sim.drop("a")
    sim.advance(100)
    sim.stop()
    sim.calls.clear()
    sim.fails = lambda call: True
    sim.start()
    sim.advance(10)
    assert (len(sim.calls), sim.status().failed) == (3, 1)


@pytest.mark.parametrize("sound", ["inbox", "b", "c", "d"])
def test_bad_files_of_other_watches_do_not_hold_back_one_with_the_same_receiver(sim, sound):
    sim.start()
    beside = [sim.start_beside(name) for name in "bcd"]
    sim.fails = lambda call: call.relpath.startswith("bad") and DOWN
    for folder in sorted({"inbox", *"bcd"} - {sound}):
        for number in range(3):
            sim.drop(f"../{folder}/bad{number}")
    sim.advance(150)
    sim.drop(f"../{sound}/good")
    sim.advance(62)
    for task in beside:
        task.cancel()
    sim.loop.run_until_complete(asyncio.wait(beside))
    assert [call.relpath for call in sim.calls if call.succeeded] == ["good"]


def test_status_tells_of_a_receiver_and_a_folder_that_are_both_down(sim):
    sim.start()
    sim.fails = lambda call: DOWN
    sim.drop("a")
    sim.advance(2)
    sim.inbox.rename(sim.root / "away")
    sim.advance(30)
    assert "to be tried again once its folder can be seen" in sim.status().problems[-1]
