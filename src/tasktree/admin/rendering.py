"""The templates, their filters, and the words that the pages use in place of commands."""

from __future__ import annotations

import re

import jinja2
from markupsafe import Markup, escape

from tasktree.errors import short_path
from tasktree.host import clock
from tasktree.host.terminal import printable
from tasktree.site.runs.jobs import folder_of, handle_of
from tasktree.tasks.priority import Priority
from tasktree.tasks.schedule import Schedule
from tasktree.tasks.summary import command_fields, command_label
from tasktree.text import timewords

_QUOTED = re.compile(r"`([^`\n]+)`")
_INSTEAD = {
    "run NAME --from": "Backfill on the schedule's page",
    "run": "Run now",
    "retry": "Run again",
    "dismiss": "Dismiss",
    "enable": "the Enable button",
    "disable": "the Disable button",
    "cancel": "the Cancel button",
    "list": "the Schedules page",
    "validate": "the Schedules page",
    "jobs": "the Jobs page",
    "history": "the history",
    "logs": "the job's page",
    "forecast": "the Forecast page",
    "status": "the Overview",
    "servers resume": "the Resume button",
    "servers": "the Servers page",
    "queue": "the Work items page",
}
_COMMAND = re.compile(rf"(^|\. )?`tasktree ({'|'.join(_INSTEAD)})\b[^`]*`")
_OPTION_ADVICE = re.compile(
    r";? `tasktree retry [^`]*` makes up for it, and `[^`]*` lets it go(?=\.)"
    r"|; try --\w+|, then `queue retry` or `queue drop`"
)


def _rule_words(schedule: Schedule) -> str:
    """When it runs, and after what."""
    recurrence = schedule.timing.recurrence
    own = recurrence.words() if recurrence and not schedule.follows else schedule.text
    after = f"after {' and '.join(schedule.after)}" if schedule.after else ""
    if schedule.kind == "function":
        return "when code starts it"
    return ", ".join(filter(None, (own, after))) or ("" if schedule.error else "only by hand")


def for_pages(message: object) -> str:
    """Messages that the command line shares with the pages name commands. Here they name the page or button."""

    def instead(match: re.Match[str]) -> str:
        words = _INSTEAD[match[2]]
        return words if match[1] is None else match[1] + words[0].upper() + words[1:]

    return _COMMAND.sub(instead, _OPTION_ADVICE.sub("", str(message)))


def _message(message: object, longest: int | None = None) -> Markup:
    """In the pages' words, with what it has in backticks set as code."""
    text = printable(for_pages(message))
    if longest and len(text) > longest:
        text = text[: longest - 3] + "..."
    return Markup(_QUOTED.sub(r"<code>\1</code>", str(escape(text))))


def _as_text(value: object) -> object:
    """A value as printable text. HTML escaping alone would let through characters that reorder text."""
    if isinstance(value, Markup):
        return value
    return "" if value is None else printable(str(value))


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("tasktree.admin"),
    autoescape=True,
    finalize=_as_text,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters.update(
    span=timewords.took,
    whole_span=timewords.length,
    relative=timewords.distance,
    local=lambda moment, zone, form: clock.to_datetime(moment, zone).strftime(form),
    iso=clock.iso,
    handle=handle_of,
    folder=folder_of,
    short_path=short_path,
    for_pages=_message,
    command_label=command_label,
    command_fields=command_fields,
    rule_words=_rule_words,
    counted=timewords.counted,
    number="{:,}".format,
    priority=lambda value: Priority(value).label,
    words=lambda value: str(value).replace("_", " "),
)
