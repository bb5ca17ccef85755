"""Waits, on a clock that the test moves."""

import hashlib
import shutil
from datetime import UTC, datetime

import pytest

from filebell.config.wait import read_wait
from tests.support.site import tree

both_ways = pytest.mark.parametrize("poll", [False, True], ids=["notified", "polled"])


def wait(sim, *paths, **options):
    paths = [f"{sim.inbox}/{path}" for path in paths]
    return sim.wait(lambda logins, now: read_wait(paths, options, logins, now))


def found(task):
    return [match.relpath for match in task.result().matches]


def timed_out(task):
    with pytest.raises(TimeoutError) as error:
        task.result()
    return str(error.value)


def done_after(sim, task, seconds, within=0.3):
    sim.advance(seconds - within)
    assert not task.done()
    sim.advance(2 * within)
    assert task.done()
    return task


def later(sim, seconds):
    return datetime.fromtimestamp(sim.wall() + seconds, UTC)


@pytest.mark.parametrize("path", ["a,b.csv", "A,B.CSV", "*.csv", "?,b.*", "", "../inbox"])
def test_a_file_that_is_already_there_counts(sim, path):
    sim.write("a,b.csv")
    sim.write("a,b.csv.part")
    sim.advance(11)
    assert wait(sim, path, timeout=0).result().path == f"{sim.inbox}/a,b.csv"


def test_it_wakes_on_the_kernels_event_whatever_the_interval(sim):
    task = wait(sim, "*.csv", interval="1h")
    sim.advance(100)
    sim.drop("a.txt")
    sim.drop("a.csv")
    sim.advance(0.001)
    assert found(task) == ["a.csv"]


@both_ways
def test_the_timeout_says_what_it_last_saw(sim, poll):
    sim.write("a.csv")
    tasks = [wait(sim, path, min_size=10, timeout=5, poll=poll) for path in ("a.csv", "*.xml")]
    done_after(sim, tasks[0], 5)
    assert timed_out(tasks[0]) == "timed out after 5 s: a.csv is 4 B, under the minimum of 10 B"
    assert timed_out(tasks[1]).endswith(f"no file matches {sim.inbox}/*.xml")


@both_ways
@pytest.mark.parametrize("min_size", [0, 40])
def test_a_growing_file_outlasts_the_timeout_but_not_the_stop(sim, poll, min_size):
    options = {"timeout": 15, "poll": poll, "interval": 2, "min_size": min_size}
    patient, strict = (
        wait(sim, "a.csv", **options),
        wait(sim, "a.csv", stop=later(sim, 30), **options),
    )
    for _ in range(12):
        sim.write("a.csv", mode="ab")
        sim.advance(5)
    assert timed_out(strict).startswith("stopped at")
    assert not patient.done()
    sim.advance(10)
    assert patient.result().size == 48


def test_a_writer_that_stalls_with_the_file_open_does_not_outlast_the_timeout_for_ever(sim):
    with open(sim.write("a.csv"), "ab"):
        task = wait(sim, "a.csv", timeout=5)
        sim.advance(25)
    assert timed_out(task).endswith("a.csv is still open for writing")


def test_a_file_that_came_since_the_last_poll_is_seen_at_the_timeout(sim):
    task = wait(sim, "a.csv", poll=True, interval="1h", timeout=60, stable_polls=0)
    sim.write("a.csv")
    assert found(done_after(sim, task, 60)) == ["a.csv"]


def test_the_timeout_counts_from_the_start_time(sim):
    sim.drop("a.csv")
    ready, absent = (
        wait(sim, path, start=later(sim, 100), timeout=20) for path in ("a.csv", "b.csv")
    )
    assert found(done_after(sim, ready, 100)) == ["a.csv"]
    timed_out(done_after(sim, absent, 19.7))


def test_a_stop_time_that_has_passed_allows_one_look(sim):
    sim.write("a.csv")
    sim.advance(11)
    assert found(wait(sim, "a.csv", stop=later(sim, -60))) == ["a.csv"]
    assert timed_out(wait(sim, "b.csv", stop=later(sim, -60))).startswith("stopped at")


def test_a_step_of_the_clock_moves_the_stop_and_not_the_timeout(sim):
    by_stop, by_timeout = wait(sim, "a", stop=later(sim, 1000)), wait(sim, "a", timeout=1000)
    sim.clock_step = 3600
    sim.advance(2.1)
    assert (by_stop.done(), by_timeout.done()) == (True, False)
    timed_out(by_stop)


def test_ages(sim):
    sim.drop("young.csv", mtime=sim.wall() - 60)
    sim.drop("old.csv", mtime=sim.wall() - 7300)
    stale = wait(sim, "old.csv", max_age="2h", timeout=0)
    assert timed_out(stale).endswith("old.csv is 2 h old, over the maximum age of 2 h")
    assert found(
        done_after(sim, wait(sim, "*.csv", min_age="0H5Min", max_age="2h", all=True), 240)
    ) == ["young.csv"]


def test_a_date_in_the_path_is_the_start_times_in_its_zone(sim):
    sim.drop("2031/POS_0602.csv")
    start = datetime(2031, 6, 1, 23, 30, tzinfo=UTC)
    task = wait(sim, "{date:%Y}/POS_{date:%m%d}.csv", start=start, timezone="Europe/Rome")
    sim.clock_step = start.timestamp() - sim.wall()
    sim.advance(12)
    assert found(task) == ["POS_0602.csv"]


@pytest.mark.parametrize("path", ["new/deep/*.csv", "new/deep/a.csv", "new/deep", "new/deep/"])
def test_a_folder_that_does_not_exist_yet_is_waited_for(sim, caplog, path):
    task = wait(sim, path, interval="1h", settle=1)
    sim.advance(30)
    assert "does not exist; waiting for it" in caplog.text
    (sim.inbox / "new").mkdir()
    sim.advance(30)
    sim.write("new/deep/a.csv")
    assert found(done_after(sim, task, 1)) == ["a.csv"]


def test_several_paths_must_be_ready_at_once(sim):
    task = wait(sim, "a.csv", "b.csv")
    sim.drop("a.csv")
    sim.advance(5)
    with open(sim.inbox / "a.csv", "ab"):
        sim.drop("b.csv")
        sim.advance(30)
        assert not task.done()
    sim.advance(11)
    assert found(task) == ["a.csv", "b.csv"]


@both_ways
def test_count_gives_the_oldest(sim, poll):
    task = wait(sim, "*.csv", count=2, timeout="1h", poll=poll)
    sim.drop("b.csv", mtime=2e8)
    sim.advance(60)
    assert not task.done()
    sim.drop("c.csv", mtime=1e8)
    sim.advance(21)
    assert found(task) == ["c.csv", "b.csv"]


@both_ways
def test_all_needs_every_match_and_at_least_one(sim, poll):
    task = wait(sim, "*.csv", all=True, poll=poll)
    sim.advance(30)
    with open(sim.write("slow.csv"), "ab"):
        sim.drop("a.csv", mtime=1e8)
        sim.advance(60)
        assert not task.done()
    sim.advance(25)
    assert found(task) == ["a.csv", "slow.csv"]


def test_markers_and_checksums_go_with_the_file(sim):
    task = wait(sim, "*.csv", marker="{name}.done", checksum="md5", move_to=sim.done)
    sim.write("a.csv")
    sim.write("a.csv.md5", hashlib.md5(b"data").hexdigest().encode())
    sim.advance(60)
    assert not task.done()
    sim.write("a.csv.done", b"")
    sim.advance(0.01)
    assert task.result().path == f"{sim.done}/a.csv"
    assert sorted(tree(sim.done)) == ["a.csv", "a.csv.done", "a.csv.md5"]


def test_a_shared_marker_stays_while_other_matches_need_it(sim):
    for name in ("a.csv", "b.csv", "_SUCCESS"):
        sim.write(name, mtime=1e9 + ord(name[0].replace("_", "z")))
    for left in (["_SUCCESS", "b.csv"], []):
        wait(sim, "*.csv", marker="_SUCCESS", delete=True).result()
        assert sorted(tree(sim.inbox)) == left


def test_a_file_that_is_replaced_at_the_last_moment_is_not_deleted(sim):
    def on_step(what, *paths):
        if what == "rename":
            sim.on_step = lambda *_: None
            sim.drop("a.csv", b"newer")

    sim.on_step = on_step
    task = wait(sim, "a.csv", delete=True)
    sim.drop("a.csv")
    sim.advance(1)
    assert (found(task), tree(sim.inbox)) == (["a.csv"], {"a.csv": b"newer"})


def test_a_folder_unit(sim):
    task = wait(sim, "job-*", unit="folder", move_to=sim.done)
    for name in ("a", "sub/b"):
        sim.write(f"job-1/{name}")
        sim.advance(7)
    assert found(done_after(sim, task, 3)) == ["job-1"]
    assert sorted(tree(sim.done)) == ["job-1/a", "job-1/sub/b"]


@both_ways
def test_deleted_waits_until_a_match_has_been_seen_and_all_are_gone(sim, poll):
    task, never = (
        wait(sim, path, deleted=True, poll=poll, timeout=100) for path in ("*.lock", "x")
    )
    sim.advance(30)
    paths = sim.write("a.lock"), sim.write("b.lock")
    for path in paths:
        sim.advance(15)
        assert not task.done()
        path.unlink()
    sim.advance(13 if poll else 0.001)
    assert sorted(found(task)) == ["a.lock", "b.lock"]
    sim.advance(60)
    assert timed_out(never).endswith("so none has been deleted")


@both_ways
def test_a_folder_that_goes_away_or_cannot_be_listed_is_no_deletion(sim, poll):
    path = sim.write("a.lock")
    task = wait(sim, "a.lock", deleted=True, poll=poll)
    sim.inbox.rename(sim.root / "away")
    sim.advance(100)
    (sim.root / "away").rename(sim.inbox)
    sim.blind = True
    sim.advance(100)
    sim.blind = False
    sim.advance(100)
    assert not task.done()
    path.unlink()
    sim.advance(15)
    assert found(task) == ["a.lock"]


def test_a_flicker_is_no_deletion(sim):
    path = sim.write("a.lock")
    task = wait(sim, "a.lock", deleted=True, poll=True, interval=1)
    for _ in range(3):
        path.rename(sim.root / "away")
        sim.advance(1.5)
        (sim.root / "away").rename(path)
        sim.advance(3)
    assert not task.done()


def test_removing_the_whole_folder_is_a_deletion(sim):
    sim.write("job/a.lock")
    task = wait(sim, "job/a.lock", deleted=True)
    shutil.rmtree(sim.inbox / "job")
    sim.advance(1)
    assert found(task) == ["a.lock"]


def test_all_on_two_polled_paths_whose_looks_are_slow(sim):
    sim.probe_seconds = 0.7
    for name in ("a/1", "b/1"):
        sim.write(name)
    task = wait(sim, "a", "b", all=True, poll=True, interval=1, settle=2)
    sim.advance(20)
    assert len(task.result().paths) == 2


def test_files_that_come_after_the_timeout_do_not_put_it_off(sim):
    task = wait(sim, "*", min_size="1MB", timeout=2, settle=1)
    for number in range(10):
        sim.write(str(number))
        sim.advance(0.5)
    timed_out(task)


def test_a_marker_stays_for_a_file_that_a_later_wait_is_for(sim):
    for name in ("a.csv", "b.txt", "_SUCCESS"):
        sim.write(name)
    for name, left in (("a.csv", ["_SUCCESS", "b.txt"]), ("b.txt", [])):
        wait(sim, name, marker="_SUCCESS", delete=True).result()
        assert sorted(tree(sim.inbox)) == left


@pytest.mark.parametrize("delete", [True, False])
def test_a_wait_that_loses_its_file_to_another_program_goes_on(sim, delete):
    def on_step(what, *paths):
        if what == "rename":
            sim.on_step = lambda *_: None
            (sim.inbox / "a.csv").unlink()

    task = wait(sim, "*.csv", delete=delete, move_to=None if delete else sim.done)
    sim.on_step = on_step
    for name in ("a.csv", "b.csv"):
        sim.drop(name)
        sim.advance(1)
    assert found(task) == ["b.csv"]


def test_a_move_that_fails_half_way_names_what_it_has_moved(sim):
    for name in ("a", "sub/b", "../done/sub"):
        sim.write(name)
    task = wait(sim, "", recursive=True, all=True, move_to=sim.done)
    sim.advance(11)
    assert f"{sim.done}/a" in task.exception().hint
