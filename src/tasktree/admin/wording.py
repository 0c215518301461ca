"""Messages that the command line shares with the pages name commands. Here they name the page or button."""

from __future__ import annotations

import re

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


def for_pages(message: object) -> str:
    def instead(match: re.Match[str]) -> str:
        words = _INSTEAD[match[2]]
        return words if match[1] is None else match[1] + words[0].upper() + words[1:]

    return _COMMAND.sub(instead, _OPTION_ADVICE.sub("", str(message)))
