"""What a job raises to ask for a further attempt."""

from __future__ import annotations

from datetime import timedelta

from tasktree.errors import TasktreeError


class Retry(TasktreeError):
    """Raise it to be run again `after` a duration, or else after the usual delay, whatever `Retry on` says.

    A job may do so `Retries` times, or ten times if it has none. After that it fails.
    """

    def __init__(self, after: float | timedelta | str | None = None, *, reason: str = "") -> None:
        from tasktree.api.arguments import seconds_of

        self.after = None if after is None else seconds_of("after", after)
        when = "" if self.after is None else f" in {self.after:g} s"
        super().__init__(f"it asked for a further attempt{when}{f': {reason}' if reason else ''}")
