"""What counts as a new file, a changed file and a deleted file."""

import os
import shutil

import pytest

A, MODIFIED, DELETED = ("created", "a.csv"), ("modified", "a.csv"), ("deleted", "a.csv")
ALL = "created,modified,deleted"
SMALL, LARGE = 10, 200_000
both_ways = pytest.mark.parametrize("poll", [False, True], ids=["notified", "polled"])


@both_ways
def test_old_and_equal_timestamps_all_fire(sim, poll):
    sim.start(poll=poll)
    sim.drop("new.csv")
    sim.advance(30)
    sim.drop("a.csv", mtime=1e9)
    sim.drop("b.csv", mtime=1e9)
    sim.drop("far.csv", mtime=1.4e10)
    sim.drop("early.csv", mtime=-1e9)
    sim.advance(30)
    assert len(set(sim.fired)) == len(sim.fired) == 5


@both_ways
def test_new_folders_and_a_full_folder_moved_in(sim, poll):
    sim.start(recursive=True, poll=poll)
    sim.write("a/b/c/1.csv")
    sim.write("a/2.csv")
    sim.write("../full/deep/3.csv")
    (sim.root / "full").rename(sim.inbox / "full")
    sim.advance(40)
    sim.write("full/deep/4.csv")
    sim.advance(21)
    assert sorted(path for _, path in sim.fired) == [
        "a/2.csv", "a/b/c/1.csv", "full/deep/3.csv", "full/deep/4.csv",
    ]  # fmt: skip


def test_a_renamed_folder_is_watched_under_its_new_name(sim):
    sim.start(recursive=True, events=ALL)
    sim.drop("old/deep/a.csv")
    sim.advance(11)
    (sim.inbox / "old").rename(sim.inbox / "new")
    sim.advance(11)
    sim.drop("new/deep/b.csv")
    sim.advance(0.1)
    assert sorted(sim.fired[1:]) == [
        ("created", "new/deep/a.csv"), ("created", "new/deep/b.csv"), ("deleted", "old/deep/a.csv"),
    ]  # fmt: skip


@pytest.mark.parametrize("size", [SMALL, LARGE])
@pytest.mark.parametrize("how", ["notified", "polled", "stopped"])
def test_a_rewrite_that_keeps_size_and_time_fires(sim, size, how):
    sim.write("a.csv", b"1" * size, mtime=1e9)
    sim.start(poll=how == "polled")
    sim.advance(30)
    if how == "stopped":
        sim.stop()
    sim.write("a.csv", b"2" * size, mtime=1e9)
    if how == "stopped":
        sim.start()
    sim.advance(30)
    assert sim.fired == [A, MODIFIED]


@pytest.mark.parametrize(
    ("size", "how", "mode"),
    [
        *(
            (size, how, 0o600)
            for size in (SMALL, LARGE)
            for how in ("notified", "polled", "stopped")
        ),
        *((SMALL, how, 0o644) for how in ("notified", "polled", "stopped")),
        (LARGE, "notified", 0o644),
    ],
)
def test_chmod_chown_and_links_fire_nothing(sim, size, how, mode):
    path = sim.write("a.csv", bytes(size))
    path.chmod(0o644)
    sim.start(poll=how == "polled")
    sim.advance(30)
    if how == "stopped":
        sim.stop()
    path.chmod(mode)
    os.chown(path, os.getuid(), os.getgid())
    if how == "stopped":
        sim.start()
    sim.advance(90)
    os.link(path, sim.root / "backup")
    sim.advance(90)
    assert sim.fired == [A]


def test_a_removal_that_the_kernel_reports_is_forgotten(sim):
    sim.start(events=ALL)
    path = sim.drop("a.csv")
    sim.advance(5)
    path.rename(sim.root / "away")
    sim.advance(0.1)
    assert sim.fired == [A, DELETED]
    sim.touched((sim.root / "away").rename(path))
    sim.advance(0.1)
    assert sim.fired == [A, DELETED, A]


def test_an_identical_file_delivered_again_while_stopped_fires(sim):
    sim.write("a.csv", mtime=1e9)
    sim.start()
    sim.advance(30)
    sim.stop()
    (sim.inbox / "a.csv").unlink()
    sim.write("a.csv", mtime=1e9)
    sim.start()
    sim.advance(30)
    assert len(sim.fired) == 2


def test_a_share_that_lists_as_empty_for_two_polls(sim):
    path = sim.write("a.csv")
    sim.start(poll=True, events=ALL)
    sim.advance(25)
    path.rename(sim.root / "away")
    sim.advance(20)
    (sim.root / "away").rename(path)
    sim.advance(100)
    assert sim.fired == [A]


def test_a_file_missing_from_listings_is_deleted_after_three_and_remembered_for_a_day(sim):
    path = sim.write("a.csv")
    sim.start(poll=True, events=ALL)
    sim.advance(25)
    for _ in range(2):
        path.rename(sim.root / "away")
        sim.advance(31)
        (sim.root / "away").rename(path)
        sim.advance(30)
    assert sim.fired == [A, DELETED, DELETED]
    path.rename(sim.root / "away")
    sim.advance(31)
    sim.stop()
    sim.clock_step = 86_500
    sim.start()
    (sim.root / "away").rename(path)
    sim.advance(30)
    assert sim.fired == [A, DELETED, DELETED, DELETED, A]


def test_an_unhandled_file_that_comes_back_after_counting_as_gone_still_fires(sim):
    sim.fails = lambda call: True
    path = sim.write("a.csv")
    sim.start(poll=True)
    sim.advance(25)
    path.rename(sim.root / "away")
    sim.advance(40)
    sim.fails = lambda call: False
    (sim.root / "away").rename(path)
    sim.advance(40)
    assert [call.succeeded for call in sim.calls] == [False, True]


def test_a_deletion_while_stopped_fires_at_the_next_start(sim):
    sim.start(events=ALL)
    sim.drop("a.csv")
    sim.advance(5)
    sim.stop()
    (sim.inbox / "a.csv").unlink()
    sim.start()
    sim.advance(12)
    assert sim.fired == [A, DELETED]


def test_narrowing_the_pattern_deletes_nothing_and_widening_it_repeats_nothing(sim):
    sim.start(events=ALL)
    sim.drop("a.csv")
    sim.advance(5)
    for match in ("*.xml", "*"):
        sim.stop()
        sim.start(events=ALL, match=match)
        sim.advance(200)
    assert sim.fired == [A]


@both_ways
def test_a_folder_that_goes_missing_is_unavailable_and_fires_no_deletions(sim, poll):
    sim.write("a.csv")
    sim.start(events=ALL, poll=poll)
    sim.advance(25)
    sim.inbox.rename(sim.root / "away")
    sim.advance(120)
    status = sim.status()
    assert (status.state, status.healthy) == ("unavailable", False)
    assert "does not exist" in status.problems[0]
    sim.write("../away/b.csv")
    (sim.root / "away").rename(sim.inbox)
    sim.advance(30)
    assert sim.fired == [A, ("created", "b.csv")]
    assert sim.status().healthy


def test_the_path_is_watched_and_not_the_inode(sim):
    sim.start()
    shutil.rmtree(sim.inbox)
    sim.inbox.mkdir()
    sim.advance(3)
    sim.drop("a.csv")
    sim.advance(0.1)
    assert sim.fired == [A]


def test_three_listings_fail_and_then_it_catches_up(sim):
    sim.start(poll=True)
    sim.blind = True
    sim.write("a.csv")
    sim.advance(35)
    assert "the listing failed" in sim.status().problems[0]
    sim.blind = False
    sim.advance(25)
    assert sim.fired == [A]
    assert sim.status().healthy


def test_lost_notifications_are_made_up_for_by_the_next_listing(sim):
    sim.start()
    sim.deaf = True
    sim.write("a.csv")
    sim.advance(61)
    assert sim.fired == [A]


def test_skip_existing_is_for_the_first_scan_ever(sim):
    sim.write("old.csv")
    sim.write("old.xml")
    sim.advance(1)
    sim.start(skip_existing=True, match="*.csv")
    sim.advance(30)
    assert "--skip-existing" in sim.explain("old.csv")
    sim.stop()
    sim.write("a.csv")
    sim.start(skip_existing=True, match="*")
    sim.advance(30)
    sim.write("old.csv", b"changed")
    sim.advance(30)
    assert sim.fired == [A, ("modified", "old.csv")]


def test_skip_existing_does_not_skip_an_upload_in_progress(sim):
    with open(sim.write("a.csv"), "ab"):
        sim.advance(1)
        sim.start(skip_existing=True, events="created")
    sim.advance(30)
    assert sim.fired == [A]


@pytest.mark.parametrize("kind", ["created", "modified", "deleted"])
def test_only_the_chosen_events_fire(sim, kind):
    sim.start(events=kind)
    for content in (b"one", b"two"):
        sim.drop("a.csv", content)
        sim.advance(5)
    (sim.inbox / "a.csv").unlink()
    sim.advance(5)
    assert sim.fired == [(kind, "a.csv")]
