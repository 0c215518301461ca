"""An answer to "why?"."""

from __future__ import annotations

import enum
from typing import NamedTuple


class ExplanationKind(enum.StrEnum):
    RAN = "ran"
    RUNNING = "running"
    QUEUED = "queued"
    CANCELLED = "cancelled"  # Before it started.
    OVERLAP = "overlap"
    HOLIDAY = "holiday"
    NO_WORK = "no_work"
    UPSTREAM = "upstream"  # It waits for, or was skipped because of, a schedule in its After.
    MISSED = "missed"
    DISABLED = "disabled"
    INVALID = "invalid"
    NOT_LOADED = "not_loaded"
    NOT_AN_OCCURRENCE = "not_an_occurrence"
    MANUAL = "manual"
    EXPIRED = "expired"
    DUE = "due"
    WAITING = "waiting"  # For its time.
    UNKNOWN = "unknown"


class Explanation(NamedTuple):
    kind: ExplanationKind
    text: str
    job: str | None = None
    """The handle of the job to look at: the occurrence's own, or for an overlap the one in its way."""
    due: int | None = None
    """The occurrence that was explained."""

    def adding(self, sentence: str) -> Explanation:
        return self._replace(text=f"{self.text} {sentence}") if sentence else self
