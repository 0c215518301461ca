"""Schedule strings: what they mean and which moments they name. It reads no clock, and no file but zones' rules."""

# Every name that is imported here is for other packages to use.
# mypy: implicit-reexport
# ruff: noqa: F401

from tasktree.recurrence.deadlines import FinishBy, parse_finish_by
from tasktree.recurrence.durations import parse_duration
from tasktree.recurrence.holidays import Holidays, parse_holidays
from tasktree.recurrence.model import Exclusion, Recurrence
from tasktree.recurrence.moments import format_moment, parse_moment
from tasktree.recurrence.parsing import clear_caches, join_rules, parse
from tasktree.recurrence.text import RecurrenceError
from tasktree.recurrence.typed_moments import read_moment
from tasktree.recurrence.zone_database import load_zone, machine_zone, parse_zone, zone_rules_changed
from tasktree.text.timewords import duration_words
