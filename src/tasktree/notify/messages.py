"""The words of a message, and its entries for the outbox."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterable
from typing import NamedTuple

from tasktree.host import clock, terminal
from tasktree.notify.recipients import channels_of
from tasktree.settings import Settings
from tasktree.store import logs
from tasktree.store.active.claims import Ending
from tasktree.store.database import Transaction
from tasktree.store.records import handle_of
from tasktree.tasks.saved import FROM_CODE
from tasktree.text.secrets import Secrets

_LONGEST_DETAIL = 4000
_OUTPUT_LINES = 20
_OUTPUT_BYTES = 4000

ChannelAndPayload = tuple[str, str]
"""A channel and a payload, for the outbox."""


class Notification(NamedTuple):
    kind: str
    """Apprise's: success, warning or failure."""
    title: str
    body: str
    job: int | None = None
    """The job whose page it links to."""
    output: str = ""


def to_site(settings: Settings, recipients: Iterable[str], message: Notification) -> list[ChannelAndPayload]:
    """Outbox entries for recipients that the config or a file names. Only they get the output and the link."""
    recipients = list(recipients)
    named = [each for each in recipients if not each.startswith(FROM_CODE)]
    others = [each for each in recipients if each.startswith(FROM_CODE)]
    url = settings.admin.url if settings.admin else None
    page = "overview" if message.job is None else f"jobs/{handle_of(message.job)}"
    lines = [
        message.body,
        settings.environment and f"Environment: {settings.environment}",
        message.output and f"\nLast lines of output:\n{message.output}",
        url and f"\n{url}/sitecore/admin/{page}",  # Last, because a message that is too long keeps its end.
    ]
    in_full = message._replace(body="\n".join(filter(None, lines)))
    return to_others(settings, named, in_full) + to_others(settings, others, message)


def to_others(
    settings: Settings, recipients: Iterable[str], message: Notification
) -> list[ChannelAndPayload]:
    """Outbox entries for addresses that came from code. Those may be customers', so they get only the bare message."""
    hide = Secrets(settings.secrets).hide
    title = f"[tasktree] {' '.join(hide(message.title).split())}"
    payload = {"title": title, "body": hide(message.body), "kind": message.kind, "id": uuid.uuid4().hex}
    addressed = (each.removeprefix(FROM_CODE) for each in recipients)
    channels = dict.fromkeys(channel for each in addressed for channel in channels_of(each, settings))
    return [(channel, json.dumps(payload)) for channel in channels]


def about(ending: Ending, kind: str, what: str, remark: str = "") -> Notification:
    """A message on a job's end. `what` follows the job's name, as "failed" does."""
    job, report = ending.job, ending.report
    result = json.loads(report.shown_result or report.result or "null")
    facts = {
        "Reason": ending.reason and str(ending.reason),
        "Result": None if result is None else json.dumps(result, ensure_ascii=False),
        "Messages": report.messages and "\n".join(json.loads(report.messages)[-10:]),
        "Due": clock.iso(job.due),
        "Ended": clock.iso(int(ending.ended)),
        "Attempt": job.attempt > 1 and str(job.attempt),
        "Server": job.server,
        "Log": f"tasktree logs {job.handle}",
    }
    lines = [f"{name}: {value[:_LONGEST_DETAIL]}" for name, value in facts.items() if value]
    body = "\n".join([f"{job.schedule or job.name} {what}. {remark}".rstrip(), "", *lines])
    return Notification(kind, f"{job.name} {what}", body, job.id)


def last_output(tx: Transaction, job: int) -> str:
    """The end of the job's log as a terminal would show it, indented. The log has its secrets hidden already."""
    start = max(logs.length(tx, job) - _OUTPUT_BYTES, 0)
    lines = terminal.drawn(logs.read(tx, job, start)[0].decode(errors="replace")).strip("\n").splitlines()
    if start and lines:
        lines[0] = f"...{lines[0]}"
    return "\n".join(f"    {line}".rstrip() for line in lines[-_OUTPUT_LINES:]).rstrip()
