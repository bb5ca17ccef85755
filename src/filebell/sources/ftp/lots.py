"""Asks about many folders in one round trip, on the control connection. Everything here blocks."""

import posixpath
import time
from collections import defaultdict
from collections.abc import Callable, Mapping

from filebell.model import Entry
from filebell.sources.ftp import decoding, replies
from filebell.sources.ftp.channel import Channel
from filebell.sources.ftp.decoding import Contents
from filebell.sources.ftp.login import Abilities
from filebell.sources.ftp.looks import from_mlst, time_in
from filebell.sources.ftp.stamps import Stamps

Wants = Callable[[str], bool]

_MOST_BY_MLST = 200


def glance(channel: Channel, can: Abilities, folders: Mapping[str, Wants]) -> dict[str, Contents]:
    """Those of the folders that STAT shows beyond doubt."""
    mlsd, now = can.mlsd, time.time()
    if mlsd and len(folders) == 1:
        return {}
    named = list(filter(replies.can_carry, folders))
    glanced = {
        folder: decoding.decode_list(data, now)
        for folder, data in zip(named, channel.glance(named, can.stat), strict=True)
        if data is not None and (mlsd or decoding.was_opened(data))
    }
    return _add_facts(channel, glanced, folders) if mlsd else glanced


def _add_facts(
    channel: Channel, glanced: dict[str, Contents], wants: Mapping[str, Wants]
) -> dict[str, Contents]:
    """Makes files of the rows with MLST. Leaves out folders that MLSD lists better."""
    plain = {
        folder: found
        for folder, found in glanced.items()
        if len(found.rows) <= _MOST_BY_MLST
        if not (found.others or found.garbled or found.unreadable)
    }
    due = [(f, name) for f in plain for name in filter(wants[f], plain[f].rows)]
    answers = channel.ask(*(f"MLST {posixpath.join(*place)}" for place in due))
    for (folder, name), answer in zip(due, answers, strict=True):
        if isinstance(look := from_mlst(name, answer), Entry):
            glanced[folder].files.append(look)
        else:
            plain.pop(folder, None)
    return plain


def add_times(
    channel: Channel, stamps: Stamps, listed: dict[str, Contents], wants: Mapping[str, Wants]
) -> dict[str, dict[str, str]]:
    """Makes files of the rows. Returns why a time is unknown, by folder and name."""
    now, commands = time.monotonic(), list[str]()
    recalled = {f: stamps.recall(f, listed[f].rows, wants[f], now) for f in listed}
    for folder, (_, due) in recalled.items():
        # To vsftpd, a bare name that begins with digits and a space is a time to set.
        commands += [f"CWD {folder}", *(f"MDTM ./{name}" for name in due)] if due else []
    answers, failed = iter(channel.ask(*commands)), defaultdict[str, dict[str, str]](dict)
    for folder, (times, due) in recalled.items():
        rows, fresh, entered = listed[folder].rows, {}, next(answers) if due else ""
        for name, reply in zip(due, answers, strict=False):
            answer = reply if entered[0] == "2" else entered
            if (modified := time_in(answer)) is None:
                failed[folder][name] = f"its time is unknown: {replies.quoted(answer)}"
            else:
                fresh[name] = modified
        if fresh:
            stamps.store(folder, rows, fresh, now, time.time())
        times |= fresh
        listed[folder].files = [decoding.entry(n, rows[n].size, at) for n, at in times.items()]
    return failed
