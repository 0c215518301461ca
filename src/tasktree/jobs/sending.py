"""Sending one message through Apprise."""

from __future__ import annotations

import logging

import apprise

from tasktree.errors import TasktreeError
from tasktree.jobs.recipients import url_of
from tasktree.settings import Settings


def send(channel: str, title: str, body: str, kind: str, settings: Settings) -> None:
    """`kind` is "info", "success", "warning" or "failure". Raises TasktreeError if it was not delivered."""
    notifier = apprise.Apprise()
    # Apprise gives its reasons only to its log, where those about a URL would quote it, secrets and all.
    if not notifier.add(url_of(channel, settings)):
        raise TasktreeError("Apprise does not accept its URL; check the scheme and its parts.")
    with apprise.LogCapture(level=logging.WARNING, fmt="%(message)s") as captured:  # type: ignore[no-untyped-call]
        sent = notifier.notify(body, title, apprise.NotifyType(kind), apprise.NotifyFormat.TEXT)
        if not sent:
            raise TasktreeError(" ".join(captured.getvalue().split()) or "the service did not take it")
