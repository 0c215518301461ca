"""Telling people about an exception in their code."""

from __future__ import annotations

import contextlib
import sys
import traceback
from typing import NamedTuple

from tasktree.errors import TasktreeError
from tasktree.protocol import sendable

_LONGEST_REASON = 2000
_LONGEST_TRACEBACK = 100_000


class Failure(NamedTuple):
    reason: str
    traceback: str | None


def explain(error: BaseException) -> Failure:
    """Print the traceback from the user's first frame on, and return it with the error as a short reason."""
    shown = error.__cause__ if isinstance(error, TasktreeError) and error.__cause__ else error
    frames = shown.__traceback__
    ours = "tasktree." if isinstance(shown, TasktreeError) else "tasktree.worker."
    while frames and str(frames.tb_frame.f_globals.get("__name__")).startswith(
        (ours, "importlib", "asyncio")
    ):
        frames = frames.tb_next
    if isinstance(error, TasktreeError):
        reason = str(error)
    elif isinstance(error, SystemExit):
        reason = f"it called sys.exit({error.code!r})"
    else:
        reason = traceback.format_exception_only(error)[-1 if isinstance(error, SyntaxError) else 0].strip()
    trace = "".join(traceback.format_exception(type(shown), shown, frames)) if frames else ""
    with contextlib.suppress(OSError, ValueError):  # The command closed its streams.
        sys.stdout.flush()
        sys.stderr.write(trace if trace and shown is error else f"{trace}{reason}\n")
    if len(trace) > _LONGEST_TRACEBACK:  # Cut at a line's end, so that no secret is cut in two.
        trace = "[...]\n" + trace[-_LONGEST_TRACEBACK:].partition("\n")[2]
    return Failure(sendable(reason[:_LONGEST_REASON]) or type(error).__name__, sendable(trace) or None)
