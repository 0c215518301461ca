"""Schedule strings: what they mean and which moments they name. It reads no clock, and no file but zones' rules."""

from tasktree.recurrence.deadlines import FinishBy, parse_finish_by
from tasktree.recurrence.durations import parse_duration
from tasktree.recurrence.holidays import Holidays, parse_holidays
from tasktree.recurrence.model import Exclusion, Recurrence
from tasktree.recurrence.moments import format_moment, parse_moment
from tasktree.recurrence.parsing import join_rules, parse
from tasktree.recurrence.text import RecurrenceError
from tasktree.recurrence.typed_moments import read_moment
from tasktree.recurrence.zone_database import load_zone, machine_zone, parse_zone, zone_rules_changed
from tasktree.text.timewords import duration_words

__all__ = [
    "Exclusion",
    "FinishBy",
    "Holidays",
    "Recurrence",
    "RecurrenceError",
    "duration_words",
    "format_moment",
    "join_rules",
    "load_zone",
    "machine_zone",
    "parse",
    "parse_duration",
    "parse_finish_by",
    "parse_holidays",
    "parse_moment",
    "parse_zone",
    "read_moment",
    "zone_rules_changed",
]
