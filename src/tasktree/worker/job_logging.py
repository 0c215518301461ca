"""`logging` in a job. It starts unconfigured, as in any program, except that the job's log shows it from INFO up."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import sys
from collections.abc import Callable
from typing import Any

from tasktree.host import clock


class _DefaultLevel(int):
    """A level that can be told from the same number when a program has set it."""


_INFO = _DefaultLevel(logging.INFO)
_DJANGO_TASKS = "django.tasks", "django_tasks"
_EVERY_HANDLER: list[Callable[[], logging.Handler | None]] = logging._handlerList  # type: ignore[attr-defined]
"""Weak references, which `logging` keeps in order to close the handlers at exit."""
_own_handlers: list[Callable[[], logging.Handler | None]] = []


def install() -> None:
    """Send log records to the job's log. No root handler is added, since `basicConfig` would then do nothing."""
    call_handlers, basic_config = logging.Logger.callHandlers, logging.basicConfig
    job_log = logging.StreamHandler(sys.stderr)
    job_log.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))
    # Django logs each task's start, end and traceback, which the job already has. Any output also ends a batch.
    job_log.addFilter(lambda record: record.name not in _DJANGO_TASKS)

    def call_handlers_and_job_log(logger: logging.Logger, record: logging.LogRecord) -> None:
        if record.exc_info and record.name in _DJANGO_TASKS:
            for handler in _handlers():
                if getattr(handler, "stream", None) in (sys.stderr, sys.stdout):
                    handler.addFilter(_is_no_failed_task)
        is_for_job_log = _is_left_to_job_log(logger)
        if _is_wanted(logger, record.levelno) and (logger.hasHandlers() or not is_for_job_log):
            call_handlers(logger, record)
        if is_for_job_log:
            job_log.handle(record)

    @functools.wraps(basic_config)
    def basic_config_if_asked(**options: Any) -> None:
        # As `basicConfig`, except when `logging.info` calls it implicitly, which would hide INFO from the job's log.
        if sys._getframe(1).f_globals is not vars(logging):
            basic_config(**options)

    _own_handlers.extend(_EVERY_HANDLER)
    logging.root.setLevel(_INFO)
    logging.Logger.callHandlers = call_handlers_and_job_log  # type: ignore[method-assign,assignment]
    logging.basicConfig = basic_config_if_asked


def _is_no_failed_task(record: logging.LogRecord) -> bool:
    """For a project's console handlers. They write to the job's log, which gets the task's traceback anyway."""
    return not (record.exc_info and record.name in _DJANGO_TASKS)


def skip_unwanted_records(logger: logging.Logger) -> None:
    """For a logger that the job log leaves out: have it make no INFO record that nobody has asked for."""

    def is_enabled_for(level: int) -> bool:
        return _is_wanted(logger, level) and type(logger).isEnabledFor(logger, level)

    logger.isEnabledFor = is_enabled_for  # type: ignore[method-assign]


def _is_wanted(logger: logging.Logger, level: int) -> bool:
    """Whether a plain program would have made the record too."""
    return level >= logging.WARNING or logger.getEffectiveLevel() is not _INFO


def _is_left_to_job_log(logger: logging.Logger) -> bool:
    """Whether its records come to a root logger that nobody has set up, without being printed on the way."""
    while logger.parent:
        streams = [getattr(handler, "stream", None) for handler in logger.handlers]
        if not logger.propagate or sys.stderr in streams or sys.stdout in streams:
            return False
        logger = logger.parent
    return not logger.handlers


def configuration() -> tuple[object, ...]:
    """A value that changes when a job sets up logging. The NullHandler of an imported library does not count."""
    return logging.root.level, logging.root.manager.disable, len(logging.root.handlers), _handlers()


def renew_files() -> None:
    """Make file handlers that are older than the job act as if it had just made them: each opens its file anew.

    Otherwise one would go on writing to a file that another process has rotated, and then rotate it again.
    """
    for handler in _handlers():
        if not isinstance(handler, logging.FileHandler):
            continue
        if getattr(stream := handler.stream, "name", None) == handler.baseFilename:
            with handler.lock, contextlib.suppress(OSError):  # type: ignore[union-attr]
                handler.stream = None
                stream.close()  # type: ignore[union-attr]
        rotating = sys.modules.get("logging.handlers")
        if rotating and isinstance(handler, rotating.TimedRotatingFileHandler):
            try:
                written = os.stat(handler.baseFilename).st_mtime
            except OSError:
                written = clock.now()
            handler.rolloverAt = handler.computeRollover(int(written))


def flush() -> None:
    """Flush the site's handlers, as `logging` does at exit. A MemoryHandler holds its records until then."""
    for handler in reversed(_handlers()):
        with contextlib.suppress(Exception):
            if getattr(handler, "flushOnClose", True):
                handler.flush()


def paths() -> list[str]:
    """The files that handlers write to."""
    files = [each for each in _handlers() if isinstance(each, logging.FileHandler)]
    return [os.path.realpath(each.baseFilename) for each in files]


def _handlers() -> list[logging.Handler]:
    """The handlers that the site's code has made, except NullHandlers."""
    if _own_handlers == _EVERY_HANDLER:
        return []  # This is asked twice for each job, and most sites have none.
    made = [reference() for reference in _EVERY_HANDLER if reference not in _own_handlers]
    return [each for each in made if each and not isinstance(each, logging.NullHandler)]
