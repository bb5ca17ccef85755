"""filebell's logger. File names reach its messages, so each is made inert first."""

import logging
from contextvars import ContextVar

from filebell.text import inert

log = logging.getLogger("filebell")
current_watch: ContextVar[str | None] = ContextVar("watch", default=None)


def _make_inert(record: logging.LogRecord) -> bool:
    record.msg, record.args = inert(record.getMessage()), None
    vars(record).setdefault("watch", current_watch.get())
    return True


log.addFilter(_make_inert)
