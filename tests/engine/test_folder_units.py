import hashlib
import shutil

import pytest

from tests.support.site import tree

both_ways = pytest.mark.parametrize("poll", [False, True], ids=["notified", "polled"])


@both_ways
def test_a_folder_is_one_event_once_all_of_it_is_quiet(sim, poll):
    sim.start(unit="folder", poll=poll)
    (sim.inbox / "empty").mkdir()
    for name in ("job/a.csv", "job/deep/er/b.csv", "job/c.csv.part", "job/c.csv.part"):
        sim.write(name, mode="ab")
        sim.advance(7)
    sim.touched((sim.inbox / "job/c.csv.part").rename(sim.inbox / "job/c.csv"))
    sim.write("loose.csv")
    sim.advance(40)
    assert sorted((call.relpath, call.members) for call in sim.calls) == [
        ("job/", ["job/a.csv", "job/c.csv", "job/deep/er/b.csv"]),
        ("loose.csv", []),
    ]
    assert "holds no file" in sim.explain("empty")
    assert sim.explain("job/a.csv").startswith("as part of the folder job/: handled")


@both_ways
def test_a_later_change_is_one_modified_that_lists_everything(sim, poll):
    sim.start(unit="folder", poll=poll, events="created,modified,deleted")
    sim.write("job/a.csv")
    sim.advance(40)
    sim.write("job/.DS_Store")
    (sim.inbox / "job/a.csv").chmod(0o600)
    sim.advance(40)
    sim.write("job/new/b.csv")
    sim.write("job/new/c.csv")
    sim.advance(40)
    shutil.rmtree(sim.inbox / "job")
    sim.advance(40)
    assert [(call.kind, len(call.members)) for call in sim.calls] == [
        ("created", 1), ("modified", 3), ("deleted", 0),
    ]  # fmt: skip


def test_an_open_writer_anywhere_holds_the_folder_back(sim):
    sim.start(unit="folder")
    sim.write("job/a.csv")
    with open(sim.write("job/deep/b.csv"), "ab"):
        sim.advance(60)
        assert (sim.fired, sim.explain("job")) == ([], "still open for writing")
    sim.advance(11)
    assert len(sim.fired) == 1


def test_a_folder_is_moved_whole_and_a_taken_name_gets_a_suffix(sim):
    sim.start(unit="folder", marker="_SUCCESS", move_to=sim.done)
    for _ in range(2):
        sim.write("job/a.csv")
        sim.write("job/_SUCCESS", b"")
        sim.advance(1)
    again = f"job.{sim.calls[1].id}"
    assert sorted(tree(sim.done)) == sorted(
        f"{f}/{n}" for f in ("job", again) for n in ("_SUCCESS", "a.csv")
    )
    assert list(sim.inbox.iterdir()) == []


def test_a_file_added_while_the_action_runs_is_not_deleted_unhandled(sim):
    sim.action_seconds = 3
    sim.on_call = lambda call: len(sim.calls) == 1 and sim.write("job/late.csv")
    sim.start(unit="folder", delete=True)
    sim.write("job/a.csv")
    sim.advance(60)
    assert [call.members for call in sim.calls] == [["job/a.csv"], ["job/a.csv", "job/late.csv"]]
    assert list(sim.inbox.iterdir()) == []


def test_delete_leaves_the_files_that_were_not_in_the_event(sim):
    sim.start(unit="folder", match="*.csv", delete=True)
    sim.write("job/a.csv")
    sim.write("job/notes.txt")
    sim.advance(120)
    assert (len(sim.calls), list(tree(sim.inbox))) == (1, ["job/notes.txt"])


def test_a_pattern_may_name_the_folder_and_a_marker_lie_beside_it(sim):
    sim.start(unit="folder", match="job-*", marker="{name}.done", move_to=sim.done)
    for name in ("job-1/a.csv", "other/a.csv", "job-1.done", "other.done"):
        sim.write(name)
    sim.advance(1)
    assert sorted(tree(sim.done)) == ["job-1.done", "job-1/a.csv"]


def test_every_file_of_a_folder_must_match_its_checksum(sim):
    sim.start(unit="folder", checksum="MD5SUMS")
    sim.write("job/a.csv")
    digest = hashlib.md5(b"data").hexdigest()
    sim.write("job/MD5SUMS", f"{digest}  ./a.csv\n{digest}  ./deep/b.csv\n".encode())
    sim.advance(30)
    assert sim.explain("job") == "job/MD5SUMS names job/deep/b.csv, which is not there"
    sim.write("job/deep/b.csv", b"half")
    sim.advance(30)
    assert sim.fired == []
    sim.write("job/deep/b.csv")
    sim.advance(1)
    assert sim.fired == [("created", "job/")]


def test_an_idle_upload_is_left_behind_for_its_sender_to_finish(sim):
    sim.start(unit="folder", move_to=sim.done)
    for name in ("a.csv", ".DS_Store", "sub/b.csv.part"):
        sim.write(f"job/{name}")
    sim.advance(60)
    assert sorted(tree(sim.done)) == ["job/.DS_Store", "job/a.csv"]
    sim.touched((sim.inbox / "job/sub/b.csv.part").rename(sim.inbox / "job/sub/b.csv"))
    sim.advance(30)
    assert ([call.members for call in sim.calls], tree(sim.inbox)) == (
        [["job/a.csv"], ["job/sub/b.csv"]],
        {},
    )
