"""Telling people about an exception in their code."""

from __future__ import annotations

import contextlib
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from types import TracebackType
from typing import NamedTuple

from tasktree.api.current import Retry, current_job_or_none
from tasktree.errors import TasktreeError
from tasktree.protocol import Raised, sendable

_LONGEST_REASON = 2000
_LONGEST_TRACEBACK = 100_000
_USUAL_HOOK = sys.excepthook
"""`sys.excepthook` as it was before any of the site's code was imported."""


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
    if isinstance(error, SystemExit):  # Python prints its text, and no traceback.
        printed = "" if isinstance(error.code, int | None) else f"{error.code}\n"
    else:
        printed = "" if _call_excepthook(shown, frames) else trace
        printed += "" if trace and shown is error else f"{reason}\n"
    note(printed, end="")
    if len(trace) > _LONGEST_TRACEBACK:  # Cut at a line's end, so that no secret is cut in two.
        trace = "[...]\n" + trace[-_LONGEST_TRACEBACK:].partition("\n")[2]
    return Failure(sendable(reason[:_LONGEST_REASON]) or type(error).__name__, sendable(trace) or None)


def note(text: str, end: str = "\n") -> None:
    """Write to the job's log, unless the job has closed its streams."""
    with contextlib.suppress(OSError, ValueError):
        sys.stderr.write(text + end)


def describe(error: BaseException, retry_on: Sequence[str]) -> Raised:
    kind = type(error)
    try:
        text = str(error)
    except Exception:
        text = "<its text could not be made>"
    if len(text) > _LONGEST_REASON:  # Cut at a space, so that no secret is cut in two.
        text = text[:_LONGEST_REASON].rpartition(" ")[0] + " [...]"
    raised = Raised(f"{kind.__module__}.{kind.__qualname__}", sendable(text))
    errors = _ungrouped(error)
    if all(isinstance(each, Retry) for each in errors):
        waits = [each.after for each in errors if isinstance(each, Retry) and each.after is not None]
        raised.asks_for_retry, raised.retry_after = True, max(waits, default=None)
    else:
        raised.is_listed = _is_listed(error, retry_on)
    return raised


def _ungrouped(error: BaseException) -> list[BaseException]:
    """A `TaskGroup` raises the exceptions of its tasks as a group, even a single one."""
    if not isinstance(error, BaseExceptionGroup):
        return [error]
    return [each for inner in error.exceptions for each in _ungrouped(inner)]


def _is_listed(error: BaseException, retry_on: Sequence[str]) -> bool:
    if any(_is_instance(error, name) for name in retry_on):
        return True
    return isinstance(error, BaseExceptionGroup) and all(
        isinstance(each, Retry) or _is_listed(each, retry_on) for each in error.exceptions
    )


def _is_instance(error: BaseException, name: str) -> bool:
    try:
        return isinstance(error, exception_named(name))
    except TasktreeError as problem:
        note(str(problem))
        return False


def exception_named(name: str) -> type[BaseException]:
    """The class that an entry of `Retry on` names."""
    try:
        found = pkgutil.resolve_name(name if "." in name else f"builtins.{name}")
    except (Exception, SystemExit) as error:
        raise TasktreeError(f"Retry on: {name} cannot be imported: {error}.") from None
    if not (isinstance(found, type) and issubclass(found, BaseException)):
        raise TasktreeError(f"Retry on: {name} is not an exception class.")
    return found


def release_frames(error: BaseException | None) -> None:
    """Let go of the variables that a traceback holds, so that the files among them are flushed and closed."""
    errors = [error] if error else []
    for each in errors:
        traceback.clear_frames(each.__traceback__)
        inner = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        errors += [e for e in (each.__cause__, each.__context__, *inner) if e and e not in errors]


def _call_excepthook(error: BaseException, frames: TracebackType | None) -> bool:
    """Whether a hook of the program's has taken the error, and so has printed it if it wants to."""
    if sys.excepthook is _USUAL_HOOK or isinstance(error, SystemExit):
        return False
    try:
        name_job_for_sentry()
        sys.excepthook(type(error), error.with_traceback(frames), frames)
    except SystemExit:  # Many hooks end with sys.exit(1). The job has failed in any case.
        pass
    except BaseException as failure:
        note(f"Error in sys.excepthook: {failure!r}")
        return False
    return True


def name_job_for_sentry() -> None:
    """If the site's code uses Sentry, have its events say which job they come from."""
    if (sentry := sys.modules.get("sentry_sdk")) and (job := current_job_or_none()):
        sentry.set_tag("tasktree.task", job.name)
        sentry.set_tag("tasktree.job", job.handle)
