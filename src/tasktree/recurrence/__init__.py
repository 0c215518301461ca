"""Schedule strings: what they mean and which moments they name. Pure: no clock, no I/O."""

from tasktree.recurrence.durations import duration_words, parse_duration
from tasktree.recurrence.holidays import Holidays, parse_holidays
from tasktree.recurrence.model import Exclusion, Recurrence
from tasktree.recurrence.moments import format_moment, parse_moment
from tasktree.recurrence.parsing import parse
from tasktree.recurrence.text import RecurrenceError
from tasktree.recurrence.zones import parse_zone

__all__ = [
    "Exclusion",
    "Holidays",
    "Recurrence",
    "RecurrenceError",
    "duration_words",
    "format_moment",
    "parse",
    "parse_duration",
    "parse_holidays",
    "parse_moment",
    "parse_zone",
]
