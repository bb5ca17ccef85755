"""filebell's logger. File names reach its messages, so each is made inert first."""

import logging

from filebell.text import inert

log = logging.getLogger("filebell")


def _make_inert(record: logging.LogRecord) -> bool:
    record.msg, record.args = inert(record.getMessage()), None
    return True


log.addFilter(_make_inert)
