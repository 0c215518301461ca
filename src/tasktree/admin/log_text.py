"""A job's log as a terminal would show it: a progress bar that redraws itself is one line."""

from __future__ import annotations

import codecs
from typing import NamedTuple

from tasktree.host.terminal import drawn
from tasktree.site.runs.jobs import LogPart

_LONGEST_OPEN_LINE = 64 * 1024


class LogText(NamedTuple):
    text: str
    """What will not change any more."""
    open_line: str
    """The last line so far, which the job may still redraw. It is sent again until it ends."""
    position: int
    """Where to go on from: the start of the open line."""
    complete: bool


def of(part: LogPart) -> LogText:
    data = part.data
    if part.complete:
        return LogText(drawn(data.decode(errors="replace")), "", part.position, True)
    closed = resume = data.rfind(b"\n") + 1
    if len(data) - closed > _LONGEST_OPEN_LINE:
        # Do not read a long line again at every poll: go on from its last redrawing, or from its end.
        resume = data.rfind(b"\r", len(data) - _LONGEST_OPEN_LINE, -1)
        if resume < 0:
            closed = resume = _whole_characters(data)
    open_line = data[closed : _whole_characters(data)].decode(errors="replace")
    text = drawn(data[:closed].decode(errors="replace"))
    return LogText(text, drawn(open_line), part.position - (len(data) - resume), False)


def _whole_characters(data: bytes) -> int:
    """The length without a last character that has only begun."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(data[-4:])
    return len(data) - len(decoder.getstate()[0])
