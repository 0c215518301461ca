"""Sending one message: to a URL through Apprise, to a mail address through the config's server.

Mail to an address does not go through Apprise, whose URLs cannot carry all that a config may say: it sends
o'brien@example.org's mail to brien@, refuses a sender at web-1, and decodes % in a login twice.
"""

from __future__ import annotations

import base64
import contextlib
import itertools
import logging
import os
import re
import smtplib
import ssl
import uuid
from collections.abc import Sequence
from email.header import Header
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime
from pathlib import Path
from typing import Any

from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.notify.recipients import place_of
from tasktree.settings import Mail, Settings
from tasktree.settings.kinds import is_url
from tasktree.settings.secrets import secrets_of
from tasktree.text.secrets import Secrets

OUTBOX = "outbox"
TIME_ALLOWED = 900.0
"""Seconds after which a caller may end an attempt. Ending one sooner can deliver a message twice."""

_CONNECT_TIMEOUT = 20.0
_REPLY_TIMEOUT = 600.0
"""RFC 5321's longest wait (4.5.3.2). A server that is slow to accept a message delivers it all the same."""
_WEB_TIMEOUT = 60.0
_TEMPORARY_STATUSES = {408, 425, 429}
_POLICY = SMTP.clone(cte_type="7bit", refold_source="none")  # Folding a raw header again would decode it.
_CUT = "\n[...]\n"
_numbers = itertools.count(1)  # They keep the outbox's files apart while a test has frozen the clock.

# Apprise gives the answer of a web or mail server only in its log.
_WEB_STATUS = re.compile(r"error=(\d{3})\b")
_SMTP_REFUSAL = re.compile(r"(?:Socket Exception: .*?\(|SMTP recipient \S+ was refused: )(5\d\d\b.*)")


class RefusedError(TasktreeError):
    """The message was refused for good (HTTP 4xx, SMTP 5xx), so sending it again is of no use."""


def send(
    channel: str, title: str, body: str, kind: str, settings: Settings, *, message_id: str | None = None
) -> None:
    """Deliver one message. Raises RefusedError, or TasktreeError if a later attempt may succeed.

    `kind` is "info", "success", "warning" or "failure". `message_id` is letters and digits, unique to the
    message and the same for each attempt, so that a mail server can drop a second copy.
    """
    place = place_of(channel, settings)
    if is_url(place):
        _post(place, _encodable(title), _encodable(body), kind)
    else:
        send_mail([place], title, body, settings, message_id=message_id)


def send_mail(
    to: Sequence[str], subject: str, body: str, settings: Settings, *, message_id: str | None = None
) -> Path | None:
    """Send a mail, or without a server write it to the outbox folder and return the file.

    Raises TasktreeError unless the server accepts it for every recipient.
    """
    # Python decodes =?...?= in a header that it is given, and the result may hold a line break.
    if encoded := [address for address in to if "=?" in address]:
        raise RefusedError(f"Cannot send mail to {encoded[0]!r:.80}: write the address without `=?`.")
    message = EmailMessage(_POLICY)
    message["From"] = settings.mail.sender if settings.mail else "tasktree@localhost"
    message["To"] = ", ".join(to)
    subject = _encodable(" ".join(subject.split()))
    if "=?" in subject:
        message.set_raw("Subject", Header(subject, "utf-8", header_name="Subject").encode())
    else:
        message["Subject"] = subject
    message["Date"] = format_datetime(clock.to_datetime(clock.now(), settings.time_zone))
    message["Message-ID"] = f"<{message_id or uuid.uuid4().hex}@tasktree.invalid>"
    message["Auto-Submitted"] = "auto-generated"  # No out-of-office replies.
    message.set_content(_encodable(body))
    if settings.mail is None:
        return _keep(message, settings.folder / OUTBOX)
    _submit(message, settings.mail)
    return None


def _encodable(text: str) -> str:
    """The text with undecodable bytes escaped. A file's name in an error may hold those."""
    return text.encode(errors="backslashreplace").decode()


def _keep(message: EmailMessage, outbox: Path) -> Path:
    outbox.mkdir(0o700, exist_ok=True)
    if not (ignore := outbox / ".gitignore").exists():
        ignore.write_text("*\n")
    file = (
        outbox / f"{clock.to_datetime(clock.now()):%Y%m%dT%H%M%S.%f}Z-{os.getpid()}-{next(_numbers):06}.eml"
    )
    draft = file.with_name(f".{file.name}.tmp")
    draft.write_bytes(message.as_bytes(policy=_POLICY.clone(utf8=True)))
    return draft.replace(file)


class _Client(smtplib.SMTP):
    """smtplib has one timeout for everything. This one applies it only to connecting."""

    def getreply(self) -> tuple[int, bytes]:
        if self.sock:
            self.sock.settimeout(_REPLY_TIMEOUT)
        return super().getreply()


class _SecureClient(_Client, smtplib.SMTP_SSL):
    pass


def _submit(message: EmailMessage, mail: Mail) -> None:
    where = f"The mail server {mail.host}:{mail.port}"
    try:
        if mail.security == "ssl":
            context = ssl.create_default_context()
            server: smtplib.SMTP = _SecureClient(
                mail.host, mail.port, timeout=_CONNECT_TIMEOUT, context=context
            )
        else:
            server = _Client(mail.host, mail.port, timeout=_CONNECT_TIMEOUT)
        with contextlib.closing(server):
            if mail.security == "starttls":
                server.starttls(context=ssl.create_default_context())
            if mail.user:
                _log_in(server, mail.user, mail.password or "")
            refused = server.send_message(message)
            # The server has the message, so nothing may fail or wait from here on.
            with contextlib.suppress(OSError):
                server.putcmd("quit")
    except smtplib.SMTPRecipientsRefused as error:
        refused = error.recipients
    except smtplib.SMTPResponseException as error:
        answer = _answer(error.smtp_code, error.smtp_error)
        failure = RefusedError if error.smtp_code >= 500 else TasktreeError
        raise failure(f"{where} answered {answer}; check `mail` in the config.") from None
    except OSError as error:
        raise TasktreeError(f"{where} cannot be used: {error}; check `mail` in the config.") from None
    if refused:
        answers = ", ".join(f"{address} ({_answer(*answer)})" for address, answer in refused.items())
        failure = RefusedError if all(code >= 500 for code, _ in refused.values()) else TasktreeError
        raise failure(f"{where} refused {answers}.")


def _log_in(server: smtplib.SMTP, user: str, password: str) -> None:
    if (user + password).isascii():
        server.login(user, password)
        return
    # Log in with UTF-8, which the PLAIN mechanism requires. smtplib would encode the login as ASCII.
    server.ehlo_or_helo_if_needed()
    code, text = server.docmd("AUTH", "PLAIN " + base64.b64encode(f"\0{user}\0{password}".encode()).decode())
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, text)


def _answer(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"


def _post(url: str, title: str, body: str, kind: str) -> None:
    import apprise

    notifier = apprise.Apprise(asset=apprise.AppriseAsset(service_timeout=0))
    # Apprise gives its reasons only to its log, where those about a URL would quote it, secrets and all.
    if not notifier.add(url):
        raise TasktreeError("Apprise does not accept its URL; check the scheme and its parts.")
    service: Any = notifier[0]
    given = set(re.findall(r"[?&](\w+)=", url.lower()))
    if "overflow" not in given:
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
        body = _without_middle(body, service.body_maxlen - len(title) - 20)
    if "rto" not in given:
        service.socket_read_timeout = _WEB_TIMEOUT
    if "cto" not in given and hasattr(service, "smtp_host"):  # For mail, it also limits each reply.
        service.socket_connect_timeout = _REPLY_TIMEOUT
    capture = apprise.LogCapture(level=logging.DEBUG, fmt="%(levelname)s %(message)s")  # type: ignore[no-untyped-call]
    with capture as captured:
        if notifier.notify(body, title, apprise.NotifyType(kind), apprise.NotifyFormat.TEXT):
            return
        log = captured.getvalue()
    refusals = _SMTP_REFUSAL.findall(log)
    warnings = re.findall(r"^(?:WARNING|ERROR) (.*)", log, re.MULTILINE)
    reason = " ".join(dict.fromkeys(warnings + refusals))
    statuses = set(map(int, _WEB_STATUS.findall(reason)))
    permanent = statuses and all(400 <= code < 500 and code not in _TEMPORARY_STATUSES for code in statuses)
    failure = RefusedError if permanent or refusals else TasktreeError
    raise failure(" ".join(Secrets(secrets_of(url)).hide(reason).split()) or "the service did not take it")


def _without_middle(body: str, most: int) -> str:
    """Shorten a message by cutting its middle. Apprise would cut the end, which says how to find the job's log."""
    kept = most - len(_CUT)
    if len(body) <= most or kept < 100:
        return body
    end = min(kept // 3, 300)
    return body[: kept - end] + _CUT + body[-end:]
