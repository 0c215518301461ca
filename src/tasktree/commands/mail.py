"""Sending mail."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import ClassVar

from tasktree import Item, current_job
from tasktree.commands.options import BuiltIn, Options

_ADDRESS = r"[^\s@<>,;:\"]+@[^\s@<>,;:\"]+"
_RECIPIENT = re.compile(rf'{_ADDRESS}|(?:"[^"\r\n]*" *|[^@<>,;:"\r\n]*)<{_ADDRESS}>')
_ENTRY = re.compile(r'(?:"[^"]*"|[^,;|\n])+')


def _recipients(options: Options) -> list[str]:
    to = [entry.strip() for text in options.texts("To") for entry in _ENTRY.findall(text) if entry.strip()]
    for entry in to or [""]:
        if not _RECIPIENT.fullmatch(entry):
            raise options.refusal("To", f"{entry!r:.80} is no mail address; write one as ann@example.org.")
    return to


class SendMail(BuiltIn):
    """Sends through the config's `mail`, or without that writes to the site's outbox. Items are listed last."""

    readers: ClassVar = {
        "To": _recipients,
        "Subject": lambda options: options.text("Subject", ""),
        "Body": lambda options: options.text("Body", ""),
    }

    def perform(self, options: Options, items: Sequence[Item]) -> None:
        from tasktree.notify.sending import send_mail

        job = current_job()
        to = options["To"]
        listing = "\n".join(f"- {item['Title'] or item.name} ({item.path})" for item in items)
        body = "\n\n".join(filter(None, [options["Body"], listing]))
        if file := send_mail(to, options["Subject"] or job.name, body, job.settings):
            job.message(f"The config has no `mail`, so this is in {file.relative_to(job.settings.folder)}")
        else:
            job.message(f"Sent to {', '.join(to)}")
