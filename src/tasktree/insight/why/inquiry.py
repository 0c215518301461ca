"""What is known of one schedule, and the explanations that the present and any other moment have in common."""

from __future__ import annotations

import dataclasses
import functools

from tasktree.insight.why.explanation import Explanation, ExplanationKind
from tasktree.insight.why.jobs import HELD_UP, START_ONE, explain_job, explain_skip, explain_wait
from tasktree.insight.why.schedule_history import ScheduleHistory, StatusPeriod
from tasktree.planner import OnHoliday, Timing, excludes
from tasktree.recurrence.daylight_saving import skipped_time_words
from tasktree.scheduling.availability import availability
from tasktree.scheduling.state.agent_uptime import AgentUptime
from tasktree.scheduling.state.schedule_state import ScheduleState
from tasktree.settings import Settings
from tasktree.store.database import Store, Transaction
from tasktree.store.records import JobRecord, Outcome, Stage
from tasktree.store.servers import agents
from tasktree.text import reasons
from tasktree.text.reasons import MISSED_BECAUSE, Code, Reason
from tasktree.text.timewords import when

_FIRST_READ = 60
"""Seconds within which an agent that starts has read the files."""


class Inquiry:
    """About one schedule, within one transaction."""

    def __init__(self, store: Store, tx: Transaction, settings: Settings, state: ScheduleState) -> None:
        self.tx, self.settings, self.state = tx, settings, state
        self.schedule, self.series = state.schedule, state.series or ""
        self.zone = self.schedule.zone
        self.uptime = AgentUptime(agents.every(tx), agents.responsive(store, tx))
        self.history = ScheduleHistory(tx, state, settings, self.uptime.last_seen())
        self._availability = functools.cache(lambda: availability(store, tx, settings))

    def explain_job(self, job: JobRecord) -> Explanation:
        if job.stage == Stage.UPSTREAM:
            return explain_wait(self.tx, job, self._availability(), self.zone)
        if job.outcome == Outcome.SKIPPED and job.code not in (Code.SERVER_GONE, Code.SERVER_DRAINED):
            return self.skipped(job, job.due or int(job.created))
        return explain_job(job, self._availability(), self.uptime, self.history, self.zone)

    def skipped(self, record: JobRecord, due: int) -> Explanation:
        period = self.history.at(due)
        match reasons.load(record.cause) if record.cause else None:
            case Reason(Code.OVERLAP, facts) if "displaced" in facts:
                text = "It was skipped: it waited for a backfill or a catch-up until the next run took its place."
                return Explanation(ExplanationKind.OVERLAP, text, None, due)
            case Reason(Code.OVERLAP, facts):
                other = f"job {facts['job']}" if "job" in facts else "an earlier job"
                text = f"It was skipped, because {other} was still {facts.get('state', 'queued')}."
                return Explanation(ExplanationKind.OVERLAP, text, facts.get("job"), due)
            case Reason(Code.UPSTREAM) as reason:
                return explain_skip(self.tx, reason, record.due and due, self.zone)
            case Reason(Code.CHAIN_BROKEN | Code.STEP_REMOVED):
                text = f"It was skipped, because {(record.reason or '').rstrip('.')}."
                return Explanation(ExplanationKind.UPSTREAM, text, record.handle, due)
            case Reason(Code.MISSED, facts) if "together" in facts:
                text = (
                    "It was missed: a later run's wait ended at the same time, and its Catch up is not `all`."
                )
                return Explanation(ExplanationKind.MISSED, text, None, due)
            case Reason(Code.MISSED, facts) if "head" in facts.get("why", ()):
                cause = self.uptime.absence(due, self.zone) or MISSED_BECAUSE["head"]
                return Explanation(ExplanationKind.MISSED, f"It was missed, because {cause}.", None, due)
            case Reason(Code.MISSED):
                return self.missed(period, due)
            case Reason(Code.HOLIDAY):
                # A run that was moved leaves no such record, so this one could not be moved.
                return self.holiday(dataclasses.replace(period.timing, on_holiday=OnHoliday.SKIP), due)
            case Reason(Code.DISABLED):
                found = self.stopped(period) if period.status in ("disabled", "removed") else None
                text = (
                    f"It was disabled then, and passed over at {self.when(record.ended or record.created)}."
                )
                return (found or Explanation(ExplanationKind.DISABLED, text))._replace(due=due)
            case Reason(Code.NO_WORK):
                text = f"It was skipped, because {record.reason}."
                return Explanation(ExplanationKind.NO_WORK, text, None, due)
        text = f"It was skipped: {record.reason or 'no reason is on record'}."
        return Explanation(ExplanationKind.UNKNOWN, text, None, due)

    def missed(self, period: StatusPeriod, due: int) -> Explanation:
        # A file that an agent found valid as it started may have been mended long before.
        is_doubtful = (
            period.until is not None and 0 <= period.until - self.uptime.next_start(due) < _FIRST_READ
        )
        if (stopped := self.stopped(period)) and not (is_doubtful and self.uptime.absence(due, self.zone)):
            return stopped._replace(due=due)
        if period.status == "unseen" and period.until is not None and self.state.cursor:
            return self.not_loaded(period, due)
        cause = self.uptime.absence(due, self.zone) or HELD_UP
        return Explanation(ExplanationKind.MISSED, f"It was missed, because {cause}.", None, due)

    def not_loaded(self, period: StatusPeriod, due: int) -> Explanation:
        if self.state.cursor and period.until is not None:
            text = f"No agent had loaded it yet; that happened at {self.when(period.until)}."
        else:
            saved = self.when(min(self.history.modified, self.tx.now))
            subject = self.schedule.subject
            text = f"No agent has loaded it yet, and {subject} is newer than that: it was saved at {saved}."
        absence = self.uptime.absence(due, self.zone)
        return Explanation(ExplanationKind.NOT_LOADED, text, None, due).adding(
            f"N{absence[1:]}." if absence else ""
        )

    def holiday(self, timing: Timing, due: int) -> Explanation:
        exclusion = excludes(timing, due)
        words = exclusion.words if exclusion and exclusion.part == "holiday" else "that day was a holiday"
        return Explanation(
            ExplanationKind.HOLIDAY, f"It does not run at {self.when(due)}: {words}.", None, due
        )

    def stopped(self, period: StatusPeriod) -> Explanation | None:
        if period.since is None or period.status == "active":
            return None
        since = self.when(period.since)
        if period.until is not None:
            verb, dates = "was", f"from {since} to {self.when(period.until)}"
        else:
            verb, dates = "has been", f"since {since}"
        subject = self.schedule.subject.capitalize()
        if period.status == "invalid":
            return Explanation(ExplanationKind.INVALID, f"{subject} {verb} invalid {dates}: {period.problem}")
        if period.status == "removed":
            return Explanation(ExplanationKind.NOT_LOADED, f"{subject} {verb} absent {dates}.")
        if period.until is None and not self.schedule.enabled:
            dates += ", by `Only in`" if self.schedule.for_other_environment else ", in its own file"
        elif period.until is None and self.history.switched_off is not None:
            dates = f"since {self.when(self.history.switched_off)}"
            until = self.state.situation.disabled_until
            dates += f", until {self.when(until)}" if until else "; `tasktree enable` turns it on"
        return Explanation(ExplanationKind.DISABLED, f"It {verb} disabled {dates}.")

    def daylight_saving(self, timing: Timing, due: int, earlier_due: int | None) -> str:
        """A sentence if the clocks went forward at this due time, past the time that was meant."""
        words = timing.recurrence and skipped_time_words(timing.recurrence, due, earlier_due)
        return f"The clocks go forward then: {words}." if words else ""

    def unattended(self) -> str:
        """Why no agent would start a job, as a clause that begins with "but". Empty if one would."""
        if self.uptime.planning:
            return ""
        if self.settings.frequency == 0:
            return "but scheduling is turned off: the config's frequency is 00:00:00"
        return f"but no agent is running; {START_ONE}"

    def if_unattended(self) -> str:
        return f", {words}" if (words := self.unattended()) else ""

    def when(self, moment: float) -> str:
        return when(moment, self.zone)
