"""When a file fires, on a clock that the test moves."""

import hashlib
import os

import pytest

from tests.support.site import tree

A = ("created", "a.csv")
both_ways = pytest.mark.parametrize("poll", [False, True], ids=["notified", "polled"])


def test_a_written_file_fires_after_ten_quiet_seconds(sim):
    sim.start()
    sim.write("a.csv")
    sim.advance(9.9)
    assert sim.fired == []
    sim.advance(0.2)
    assert sim.fired == [A]


def test_a_renamed_file_skips_the_default_wait(sim):
    sim.start()
    sim.drop("a.csv")
    sim.advance(0.01)
    assert sim.fired == [A]


def test_a_renamed_file_does_not_skip_a_wait_that_the_user_set(sim):
    sim.start(settle=5)
    sim.drop("a.csv")
    sim.advance(4.9)
    assert sim.fired == []
    sim.advance(0.2)
    assert sim.fired == [A]


def test_a_file_renamed_while_open_waits_for_its_writer(sim):
    sim.start()
    with open(sim.inbox / "a.tmp", "wb", buffering=0) as file:
        file.write(b"half")
        (sim.inbox / "a.tmp").rename(sim.inbox / "a.csv")
        sim.advance(60)
        file.write(b" and half")
    sim.advance(21)
    assert [call.content for call in sim.calls] == [b"half and half"]


def test_time_that_passed_before_the_start_counts_as_quiet(sim):
    sim.write("a.csv")
    sim.advance(8)
    sim.start()
    sim.advance(1)
    assert sim.fired == []
    sim.advance(1.2)
    assert sim.fired == [A]


@both_ways
def test_a_stall_longer_than_settle_with_the_file_open(sim, poll):
    sim.start(poll=poll)
    with open(sim.inbox / "a.csv", "wb", buffering=0) as file:
        for piece in range(10):
            file.write(b"x" * 10)
            sim.touched(file.fileno())
            sim.advance(45 if piece == 4 else 1)
        assert sim.fired == []
    sim.advance(40)
    assert [len(call.content) for call in sim.calls] == [100]


@both_ways
def test_a_scanner_that_appends_a_page_every_six_seconds(sim, poll):
    sim.start(poll=poll)
    for _ in range(8):
        sim.write("a.csv", b"page", mode="ab")
        sim.advance(6)
    sim.advance(40)
    assert [call.content for call in sim.calls] == [b"page" * 8]


@both_ways
def test_a_file_that_gets_its_length_first_and_is_then_filled_in(sim, poll):
    sim.start(poll=poll)
    sim.write("a.csv", bytes(5))
    for place in range(5):
        sim.advance(4)
        sim.write("a.csv", b"x" * (place + 1), mode="r+b")
    sim.advance(40)
    assert [call.content for call in sim.calls] == [b"xxxxx"]


def test_a_broken_upload_fires_and_the_full_file_fires_too(sim):
    sim.start()
    sim.write("a.csv", b"x" * 40)
    sim.advance(60)
    sim.write("a.csv", b"x" * 100)
    sim.advance(60)
    assert [(call.kind, len(call.content)) for call in sim.calls] == [
        ("created", 40),
        ("modified", 100),
    ]


@both_ways
@pytest.mark.parametrize("algorithm", ["md5", "sha256"])
def test_a_broken_upload_with_a_checksum_is_one_event(sim, poll, algorithm):
    sim.start(checksum=f"{{name}}.{algorithm}", move_to=sim.done, poll=poll)
    line = f"{hashlib.new(algorithm, b'x' * 100).hexdigest()}  a.csv\n".encode()
    sim.write(f"a.csv.{algorithm}", line)
    sim.write("a.csv", b"x" * 40)
    sim.advance(60)
    assert sim.explain("a.csv") == f"a.csv does not match the checksum in a.csv.{algorithm}"
    sim.write("a.csv", b"x" * 100)
    sim.advance(11 if poll else 0.5)
    assert [len(call.content) for call in sim.calls] == [100]
    assert tree(sim.done) == {"a.csv": b"x" * 100, f"a.csv.{algorithm}": line}


def test_one_checksum_file_for_a_folder(sim):
    sim.start(checksum="SHA256SUMS", move_to=sim.done)
    sums = "".join(f"{hashlib.sha256(n.encode()).hexdigest()} *{n}\r\n" for n in ("a.csv", "b.csv"))
    for name in ("a.csv", "b.csv", "c.csv"):
        sim.write(name, name.encode())
    sim.write("SHA256SUMS", sums.encode())
    sim.advance(5)
    assert sorted(tree(sim.done)) == ["a.csv", "b.csv"]
    assert sim.explain("c.csv") == "SHA256SUMS has no line for c.csv"


@both_ways
@pytest.mark.parametrize("temporary", ["x.csv.filepart", ".x.csv.Ab12Cd"])
def test_a_temporary_name_that_lies_idle_and_is_then_renamed(sim, poll, temporary):
    sim.start(poll=poll)
    sim.write(temporary)
    sim.advance(120)
    sim.touched((sim.inbox / temporary).rename(sim.inbox / "x.csv"))
    sim.advance(40)
    assert sim.fired == [("created", "x.csv")]


@pytest.mark.parametrize("size", [10, 200_000])
@pytest.mark.parametrize("move", [False, True])
def test_a_sender_that_sets_the_time_just_after_the_rename(sim, size, move):
    sim.start(move_to=sim.done if move else None)
    path = sim.drop("a.csv", bytes(size))
    sim.advance(0.05)
    os.utime(path, (1e9, 1e9))
    sim.advance(90)
    assert sim.fired == [A]
    assert (sim.done if move else sim.inbox).joinpath("a.csv").stat().st_mtime == 1e9


@both_ways
def test_yesterdays_marker_does_not_vouch_for_todays_file(sim, poll):
    sim.write("a.csv.done", b"", mtime=sim.wall() - 86400)
    sim.advance(100)
    sim.start(marker="{name}.done", poll=poll)
    sim.write("a.csv")
    sim.advance(120)
    assert sim.fired == []
    assert "older than the data" in sim.explain("a.csv")
    sim.write("a.csv.done", b"")
    sim.advance(11 if poll else 0.1)
    assert sim.fired == [A]


def test_changed_data_needs_a_newer_marker_even_if_it_is_backdated(sim):
    sim.start(marker="{stem}.ok")
    sim.write("a.csv", b"first")
    sim.write("a.ok", b"")
    sim.advance(1)
    sim.write("a.csv", b"second", mtime=1e9)
    sim.advance(120)
    assert sim.fired == [A]
    sim.write("a.ok", b"")
    sim.advance(0.1)
    assert sim.fired == [A, ("modified", "a.csv")]


def test_a_marker_that_is_copied_before_its_data_counts_after_the_usual_wait(sim):
    sim.start(marker="_SUCCESS")
    sim.drop("_SUCCESS", b"", mtime=1e9 + 1)
    sim.advance(1)
    sim.write("a.csv", mtime=1e9)
    sim.advance(9)
    assert sim.fired == []
    sim.advance(2)
    assert sim.fired == [A]


def test_the_minimum_size_is_for_data_and_not_for_markers(sim):
    sim.start(marker="{name}.done", min_size=1)
    for name, content in (("a.csv", b""), ("b.csv", b"data")):
        sim.write(name, content)
        sim.write(f"{name}.done", b"")
    sim.advance(60)
    assert sim.fired == [("created", "b.csv")]
    assert sim.explain("a.csv") == "0 B, under the minimum of 1 B"


def test_empty_files_fire(sim):
    sim.start()
    sim.write("a.csv", b"")
    sim.advance(21)
    assert sim.fired == [A]


def test_ages_go_by_the_modification_time(sim):
    sim.start(min_age="10m", max_age="1h")
    for name, age in (("young", 480), ("right", 1800), ("old", 4000)):
        sim.drop(name, mtime=sim.wall() - age)
    sim.advance(110)
    assert sim.fired == [("created", "right")]
    sim.advance(11)
    assert sim.fired == [("created", "right"), ("created", "young")]


def test_stable_polls(sim):
    sim.start(poll=True, interval=5, settle=0, stable_polls=3)
    sim.write("a.csv")
    sim.advance(19)
    assert sim.fired == []
    sim.advance(2)
    assert sim.fired == [A]


@both_ways
def test_a_step_of_the_clock_does_not_shorten_the_wait(sim, poll):
    sim.start(poll=poll, interval=1)
    sim.write("a.csv")
    sim.clock_step = 3600
    sim.advance(9)
    assert sim.fired == []
    sim.advance(13)
    assert sim.fired == [A]


def test_links_and_pipes_never_fire(sim):
    sim.start(recursive=True)
    sim.write("../elsewhere/secret.csv")
    (sim.inbox / "link.csv").symlink_to(sim.root / "elsewhere/secret.csv")
    (sim.inbox / "folder").symlink_to(sim.root / "elsewhere")
    os.mkfifo(sim.inbox / "pipe.csv")
    os.close(os.open(sim.inbox / "pipe.csv", os.O_RDWR))
    os.link(sim.root / "elsewhere/secret.csv", sim.inbox / "a.csv")
    sim.advance(120)
    assert sim.fired == [A]
    assert sim.explain("link.csv").startswith("not a regular file")


def test_a_write_between_the_probe_and_the_record_starts_the_wait_again(sim):
    def on_step(what, *paths):
        if what == "probed":
            sim.on_step = lambda *_: None
            sim.write("a.csv", b" and more", mode="ab")

    sim.start()
    sim.on_step = on_step
    sim.drop("a.csv")
    sim.advance(9)
    assert sim.fired == []
    sim.advance(2)
    assert [call.content for call in sim.calls] == [b"data and more"]


def test_chmod_does_not_revive_a_used_marker(sim):
    sim.start(marker="{name}.ok")
    sim.write("a.csv", b"whole")
    marker = sim.write("a.csv.ok", b"", mtime=sim.wall() + 1)
    sim.advance(60)
    sim.write("a.csv", b"half", mtime=sim.wall())
    sim.advance(60)
    marker.chmod(0o600)
    sim.touched(marker)
    sim.advance(120)
    assert sim.fired == [A]
