"""Sending one message: to a URL through Apprise, to a mail address through the config's server.

Mail to an address does not go through Apprise, whose URLs cannot carry all that a config may say: it sends
o'brien@example.org's mail to brien@, refuses a sender at web-1, and decodes % in a login twice.
"""

from __future__ import annotations

import base64
import contextlib
import logging
import os
import smtplib
import ssl
from collections.abc import Sequence
from email.message import EmailMessage
from email.policy import SMTP, SMTPUTF8
from email.utils import format_datetime, make_msgid
from pathlib import Path

from tasktree import clock
from tasktree.errors import TasktreeError
from tasktree.notify.recipients import place_of
from tasktree.secrets import Secrets
from tasktree.settings import Mail, Settings
from tasktree.settings.kinds import is_url
from tasktree.settings.secrets import secrets_of

OUTBOX = "outbox"
_PATIENCE = 20


def send(channel: str, title: str, body: str, kind: str, settings: Settings) -> None:
    """`kind` is "info", "success", "warning" or "failure". Raises TasktreeError if it was not delivered."""
    place = place_of(channel, settings)
    if is_url(place):
        _post(place, title, body, kind)
    else:
        send_mail([place], title, body, settings)


def send_mail(to: Sequence[str], subject: str, body: str, settings: Settings) -> Path | None:
    """Raises TasktreeError unless the server took it for everyone. Without `mail`, returns its file in the outbox."""
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    message["From"] = settings.mail.sender if settings.mail else "tasktree@localhost"
    message["To"] = ", ".join(to)
    message["Subject"] = _encodable(" ".join(subject.split()))
    message["Date"] = format_datetime(clock.to_datetime(clock.now(), settings.time_zone))
    message["Message-ID"] = make_msgid(domain="tasktree.invalid")
    message["Auto-Submitted"] = "auto-generated"  # No out-of-office replies.
    message.set_content(_encodable(body))
    if settings.mail is None:
        return _keep(message, settings.folder / OUTBOX)
    _submit(message, settings.mail)
    return None


def _encodable(text: str) -> str:
    """A file's name in an error may hold bytes that are no text."""
    return text.encode(errors="backslashreplace").decode()


def _keep(message: EmailMessage, outbox: Path) -> Path:
    outbox.mkdir(0o700, exist_ok=True)
    if not (ignore := outbox / ".gitignore").exists():
        ignore.write_text("*\n")
    file = outbox / f"{clock.to_datetime(clock.now()):%Y%m%dT%H%M%S.%f}Z-{os.getpid()}.eml"
    draft = file.with_name(f".{file.name}.tmp")
    draft.write_bytes(message.as_bytes(policy=SMTPUTF8))
    return draft.replace(file)


def _submit(message: EmailMessage, mail: Mail) -> None:
    where = f"The mail server {mail.host}:{mail.port}"
    try:
        if mail.security == "ssl":
            context = ssl.create_default_context()
            server: smtplib.SMTP = smtplib.SMTP_SSL(mail.host, mail.port, timeout=_PATIENCE, context=context)
        else:
            server = smtplib.SMTP(mail.host, mail.port, timeout=_PATIENCE)
        with contextlib.closing(server):
            if mail.security == "starttls":
                server.starttls(context=ssl.create_default_context())
            if mail.user:
                _log_in(server, mail.user, mail.password or "")
            refused = server.send_message(message)
            with contextlib.suppress(OSError):  # It has the message; sending it again would double it.
                server.quit()
    except smtplib.SMTPRecipientsRefused as error:
        refused = error.recipients
    except smtplib.SMTPResponseException as error:
        answer = _answer(error.smtp_code, error.smtp_error)
        raise TasktreeError(f"{where} answered {answer}; check `mail` in the config.") from None
    except OSError as error:
        raise TasktreeError(f"{where} cannot be used: {error}; check `mail` in the config.") from None
    if refused:
        answers = ", ".join(f"{address} ({_answer(*answer)})" for address, answer in refused.items())
        raise TasktreeError(f"{where} refused {answers}.")


def _log_in(server: smtplib.SMTP, user: str, password: str) -> None:
    if (user + password).isascii():
        server.login(user, password)
        return
    # smtplib encodes a login as ASCII, though the PLAIN mechanism is UTF-8.
    server.ehlo_or_helo_if_needed()
    code, text = server.docmd("AUTH", "PLAIN " + base64.b64encode(f"\0{user}\0{password}".encode()).decode())
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, text)


def _answer(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"


def _post(url: str, title: str, body: str, kind: str) -> None:
    import apprise

    notifier = apprise.Apprise()
    # Apprise gives its reasons only to its log, where those about a URL would quote it, secrets and all.
    if not notifier.add(url):
        raise TasktreeError("Apprise does not accept its URL; check the scheme and its parts.")
    with apprise.LogCapture(level=logging.WARNING, fmt="%(message)s") as captured:  # type: ignore[no-untyped-call]
        sent = notifier.notify(
            _encodable(body), _encodable(title), apprise.NotifyType(kind), apprise.NotifyFormat.TEXT
        )
        if not sent:
            reason = Secrets(secrets_of(url)).hide(captured.getvalue())
            raise TasktreeError(" ".join(reason.split()) or "the service did not take it")
