"""A state machine that plays senders and faults against the engine, and checks the five promises."""

import os
import shutil
import tempfile
from collections import defaultdict
from itertools import count
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from filebell.engine.screening import FRESH
from filebell.ledger.store import Ledger
from filebell.operations.redo import retry
from tests.support.simulation import Simulation
from tests.support.site import tree

SETTLE = 10
# Longer than the wait for the next listing, a settle time, and the slowest action together.
LONG_ENOUGH = 150
END = b"."

steps = st.sampled_from(
    ["probed", "commit", "committed", "acting", "rename", "renamed", "remove", "removed"]
)
names = st.sampled_from(["a.csv", "b.csv", "sub/c.csv"])


class Promises(RuleBasedStateMachine):
    """Each version of a file has content of its own, which ends with a full stop once it is whole."""

    def __init__(self):
        super().__init__()
        self.sim = Simulation(Path(tempfile.mkdtemp()))
        self.sim.on_call, self.sim.on_step = self.check_call, self.on_step
        self.serials = count()
        self.owed = set()  # Whole versions that their sender has not taken back.
        self.uploads = {}
        self.quiet_from = {}  # By content: when it may fire, at the earliest.
        self.arrivals = defaultdict(int)  # By content: how often it has come under a name.
        self.archived = {}
        self.crashes, self.fuse, self.trick = 0, None, None
        self.blind_since, self.touched = None, defaultdict(float)
        self.stepped = False

    @initialize(
        after=st.sampled_from(["keep", "move", "delete"]),
        poll=st.booleans(),
        jobs=st.sampled_from([1, 3]),
        action_seconds=st.sampled_from([0, 2, 15]),
        probe_seconds=st.sampled_from([0, 0.02]),
    )
    def start(self, after, poll, jobs, action_seconds, probe_seconds):
        self.sim.probe_seconds = probe_seconds
        self.after, self.jobs, self.sim.action_seconds = after, jobs, action_seconds
        move_to = self.sim.done if after == "move" else None
        self.sim.start(
            recursive=True, poll=poll, jobs=jobs, move_to=move_to, delete=after == "delete"
        )

    # Senders.

    def new_content(self):
        return b"version %04d" % next(self.serials)

    def take_back(self, name):
        self.touched[name] = self.sim.now
        path = self.sim.inbox / name
        if path.exists():
            self.owed.discard(path.read_bytes())

    def owe(self, content, quiet):
        self.owed.add(content)
        self.arrivals[content] += 1
        self.quiet_from[content] = self.sim.now + quiet

    @rule(name=names, keeps_mtime=st.booleans())
    def write(self, name, keeps_mtime):
        if name not in self.uploads:
            self.take_back(name)
            self.sim.write(
                name, content := self.new_content() + END, mtime=1e9 if keeps_mtime else None
            )
            self.owe(content, SETTLE)

    @rule(name=names, keeps_mtime=st.booleans())
    def rename_in(self, name, keeps_mtime=False):
        if name not in self.uploads:
            self.take_back(name)
            self.sim.drop(
                name, content := self.new_content() + END, mtime=1e9 if keeps_mtime else None
            )
            self.owe(content, 0)

    @rule(name=names)
    def begin_upload(self, name):
        if name not in self.uploads:
            self.take_back(name)
            path = self.sim.write(name, b"")
            file = open(path, "wb", buffering=0)  # noqa: SIM115
            file.write(content := self.new_content())
            self.uploads[name] = file, content
            self.sim.touched(file.fileno())

    @precondition(lambda self: self.uploads)
    @rule()
    def finish_upload(self):
        file, content = self.uploads.pop(next(iter(self.uploads)))
        with file:
            file.write(END)
            file.flush()
            self.sim.touched(file.fileno())
        self.owe(content + END, SETTLE)

    @rule(name=names, target_name=names)
    def rename(self, name, target_name):
        path, target = self.sim.inbox / name, self.sim.inbox / target_name
        if name != target_name and path.exists() and not {name, target_name} & self.uploads.keys():
            self.take_back(target_name)
            self.touched[name] = self.sim.now
            target.parent.mkdir(exist_ok=True)
            self.sim.touched(path.rename(target))
            self.owe(target.read_bytes(), 0)

    @rule(name=names)
    def delete(self, name):
        if name not in self.uploads:
            self.take_back(name)
            (self.sim.inbox / name).unlink(missing_ok=True)

    @rule(name=names, mode=st.sampled_from([0o644, 0o600]))
    def chmod(self, name, mode):
        if (path := self.sim.inbox / name).exists():
            path.chmod(mode)
            self.sim.touched(path)

    @rule(
        step=steps,
        skip=st.integers(0, 1),
        name=names,
        how=st.sampled_from(["begin_upload", "rename_in", "reopen"]),
    )
    def send_a_file_and_meddle_with_it_at_a_step_of_the_engine(self, step, skip, name, how):
        self.rename_in(name)
        self.trick = [step, skip, getattr(self, how), name]
        self.sim.advance(self.sim.action_seconds + 2)

    @precondition(lambda self: self.after != "keep" and self.sim.running)
    @rule(name=names, how=st.sampled_from(["rename_in", "reopen", "crash"]))
    def send_a_file_and_disturb_its_claim(self, name, how):
        self.sim.fails = lambda call: False
        self.rename_in(name)
        if how == "crash":
            self.fuse = ["renamed", 0]
        else:
            self.trick = ["rename", 0, getattr(self, how), name]
        self.sim.advance(self.sim.action_seconds + 25)

    def reopen(self, name):
        """Its append is still in its buffer."""
        if name not in self.uploads and (path := self.sim.inbox / name).exists():
            self.take_back(name)
            self.uploads[name] = open(path, "ab"), path.read_bytes()  # noqa: SIM115

    # Faults.

    @rule(deaf=st.booleans())
    def lose_notifications(self, deaf):
        self.sim.deaf = deaf

    @rule(blind=st.booleans())
    def fail_listings(self, blind):
        self.sim.blind = blind
        self.blind_since = (self.blind_since or self.sim.now) if blind else None

    @precondition(lambda self: self.sim.running)
    @rule(seconds=st.sampled_from([-90_000, -3600, 30, 3600, 90_000]))
    def step_the_clock(self, seconds):
        self.sim.advance(1)
        self.sim.clock_step += seconds
        self.sim.advance(1)
        self.stepped = True

    @rule(step=steps, skip=st.integers(0, 2), name=names)
    def send_a_file_and_crash_at_a_step(self, step, skip, name):
        self.rename_in(name)
        self.fuse = [step, skip]
        self.sim.advance(self.sim.action_seconds + 2)

    @rule(failing=st.booleans())
    def fail_actions(self, failing):
        self.sim.fails = lambda call: failing

    @precondition(lambda self: self.sim.running)
    @rule(cleanly=st.booleans())
    def stop(self, cleanly):
        self.crashes += not cleanly
        self.sim.stop() if cleanly else self.sim.crash()

    @precondition(lambda self: not self.sim.running)
    @rule()
    def restart(self):
        if self.stepped:  # A new process cannot know of it, and trusts the files' change times.
            self.quiet_from, self.stepped = dict.fromkeys(self.quiet_from, 0), False
        self.blind_since = self.blind_since and self.sim.now
        self.sim.start()

    @rule(seconds=st.sampled_from([0.01, 0.5, 3, 11, 70]))
    def wait(self, seconds):
        self.sim.advance(seconds)

    def on_step(self, what, *paths):
        if paths and paths[0].endswith("trial.part"):
            return
        if what == "remove" or (what == "rename" and paths[1].startswith(str(self.sim.done))):
            self.check_disposal(Path(paths[0]))
        if self.trick and self.trick[0] == what:
            self.trick[1] -= 1
            if self.trick[1] < 0:
                (_, _, act, name), self.trick = self.trick, None
                act(name)
        if self.fuse and self.fuse[0] == what:
            self.fuse[1] -= 1
            if self.fuse[1] < 0:
                self.fuse, self.sim.crashed = None, True
                self.crashes += 1

    # Promises.

    def check_call(self, call):
        if not call.found_its_version and call.at - self.touched[call.relpath] < FRESH:
            # No watcher can stop a sender from changing a file after the last look at it. What the
            # action read then counts for nothing, so the new version is still owed.
            call.content = None
            return
        assert call.content is not None
        assert call.content.endswith(END), "2: no file fires half-written"
        assert call.at >= self.quiet_from.get(call.content, 0) - 0.05, "2: nor before it is quiet"
        earlier = [other for other in self.sim.calls[:-1] if other.id == call.id]
        assert all(other.attempt < call.attempt for other in earlier), "3: a higher attempt"
        assert all(other.content in (call.content, None) for other in earlier), (
            "3: an id is one version"
        )
        ids = {other.id for other in self.sim.calls if other.content == call.content}
        assert len(ids) <= self.arrivals[call.content], "3: a version is one event"
        unfailed = [other.id for other in self.sim.calls if not other.failed]
        repeats = len(unfailed) - len(set(unfailed))
        assert repeats <= self.crashes * self.jobs, "3: only what was in flight is repeated"

    def handled(self):
        return {call.content for call in self.sim.calls if call.succeeded}

    def check_disposal(self, path):
        open_files = [os.fstat(file.fileno()).st_ino for file, _ in self.uploads.values()]
        assert path.stat().st_ino not in open_files, "4: nor while its sender has it open"
        assert path.read_bytes() in self.handled(), (
            "4: moved or deleted only after its action succeeded"
        )

    @invariant()
    def nothing_in_the_archive_is_overwritten(self):
        archive = tree(self.sim.done)
        assert self.archived.items() <= archive.items()
        self.archived = archive

    @invariant()
    def it_says_when_it_is_blind(self):
        if self.sim.running and self.blind_since and self.sim.now > self.blind_since + 65:
            status = self.sim.status()
            assert (status.state, status.healthy) == ("unavailable", False)

    @rule(name=names)
    def explain_is_truthful(self, name):
        if (path := self.sim.inbox / name).exists() and (self.sim.home / "run").exists():
            answer = self.sim.explain(name)
            if name in self.uploads:
                assert answer.startswith("still open for writing")
            elif answer.startswith("handled"):
                assert path.read_bytes() in self.handled()

    def teardown(self):
        try:
            if hasattr(self, "after"):
                self.check_that_nothing_is_missed()
        finally:
            for file, _ in self.uploads.values():
                file.close()
            self.sim.close()
            shutil.rmtree(self.sim.root)

    def check_that_nothing_is_missed(self):
        self.fuse = self.trick = None
        self.sim.blind = False
        while self.uploads:
            self.finish_upload()
        self.sim.advance(0.01)
        if not self.sim.running:
            self.restart()
        self.sim.fails = lambda call: False
        self.sim.advance(1)
        with Ledger(self.sim.home) as ledger:
            ledger.write(retry, (), ())
        self.sim.advance(LONG_ENOUGH)
        assert self.owed <= self.handled(), "1: no file is missed"
        left = tree(self.sim.inbox)
        assert not any(os.path.basename(path).startswith(".") for path in left)
        if self.after == "keep":
            assert self.owed == set(left.values())
        else:
            assert not left
        if self.after == "move":
            assert self.owed <= set(tree(self.sim.done).values())
        assert self.sim.status().healthy


TestPromises = Promises.TestCase
TestPromises.settings = settings(
    max_examples=int(os.environ.get("PROMISE_EXAMPLES", 150)),
    stateful_step_count=40,
    phases=[Phase.generate],
)
