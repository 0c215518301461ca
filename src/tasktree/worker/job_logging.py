"""`logging` in a job. It starts unconfigured, as in any program, except that the job's log shows it from INFO up."""

from __future__ import annotations

import functools
import logging
import os
import sys
from typing import Any

from tasktree import clock


class _DefaultLevel(int):
    """A level that can be told from the same number when a program has set it."""


_INFO = _DefaultLevel(logging.INFO)


def install() -> None:
    """The root logger gets no handler, since `basicConfig` and many programs set up nothing if it has one."""
    call_handlers, basic_config = logging.Logger.callHandlers, logging.basicConfig
    job_log = logging.StreamHandler(sys.stderr)
    job_log.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))

    def call_handlers_and_job_log(logger: logging.Logger, record: logging.LogRecord) -> None:
        is_for_job_log = _is_left_to_job_log(logger)
        is_wanted = record.levelno >= logging.WARNING or logger.getEffectiveLevel() is not _INFO
        if is_wanted and (logger.hasHandlers() or not is_for_job_log):
            call_handlers(logger, record)
        if is_for_job_log:
            job_log.handle(record)

    @functools.wraps(basic_config)
    def basic_config_if_asked(**options: Any) -> None:
        # `logging.info` and its like call this by themselves, which would end the job log's INFO lines.
        if sys._getframe(1).f_globals is not vars(logging):
            basic_config(**options)

    logging.root.setLevel(_INFO)
    logging.Logger.callHandlers = call_handlers_and_job_log  # type: ignore[method-assign,assignment]
    logging.basicConfig = basic_config_if_asked


def _is_left_to_job_log(logger: logging.Logger) -> bool:
    """Whether its records come to a root logger that nobody has set up, without being printed on the way."""
    while logger.parent:
        streams = [getattr(handler, "stream", None) for handler in logger.handlers]
        if not logger.propagate or sys.stderr in streams or sys.stdout in streams:
            return False
        logger = logger.parent
    return not logger.handlers


def configuration() -> tuple[object, ...]:
    """Differs after a job has set up logging. A library that is imported adds only a NullHandler."""
    return logging.root.level, logging.root.manager.disable, len(logging.root.handlers), _handlers()


def close_files() -> None:
    """Have each file handler open its file anew at its next record.

    Otherwise it would go on writing to a file that another process has rotated, and then rotate it again.
    """
    for handler in _handlers():
        if isinstance(handler, logging.FileHandler) and handler.stream:
            with handler.lock:  # type: ignore[union-attr]
                stream, handler.stream = handler.stream, None
                stream.close()


def renew_files() -> None:
    """Make file handlers that are older than the job act as if it had just created them."""
    close_files()
    if module := sys.modules.get("logging.handlers"):
        for handler in _handlers():
            if isinstance(handler, module.TimedRotatingFileHandler):
                try:
                    written = os.stat(handler.baseFilename).st_mtime
                except OSError:
                    written = clock.now()
                handler.rolloverAt = handler.computeRollover(int(written))


def _handlers() -> list[logging.Handler]:
    every = [reference() for reference in logging._handlerList]  # type: ignore[attr-defined]
    return [each for each in every if each and not isinstance(each, logging.NullHandler)]
