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
_NO_SERVER = (
    "cannot be mailed, since the config has no `mail`; add your mail server there, "
    "or write `mail: outbox` to get each mail as a file in outbox/ instead."
)


def _recipients(options: Options) -> list[str]:
    to = [entry.strip() for text in options.texts("To") for entry in _ENTRY.findall(text) if entry.strip()]
    for entry in to or [""]:
        if not _RECIPIENT.fullmatch(entry):
            raise options.refusal("To", f"{entry!r:.80} is no mail address; write one as ann@example.org.")
    if not (options.settings.mail or options.settings.mail_to_outbox):
        raise options.refusal("To", _NO_SERVER, "machine")
    return to


class SendMail(BuiltIn):
    """Sends through the config's `mail`, or with `mail: outbox` writes a file. Items are listed last."""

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
            job.message(f"Not sent; `mail: outbox` put it in {file.relative_to(job.settings.folder)}")
        else:
            job.message(f"Sent to {', '.join(to)}")
