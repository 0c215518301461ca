"""Who a message is for: a name from the config, a mail address, or an Apprise URL."""

from __future__ import annotations

import re
from urllib.parse import quote, urlencode

from tasktree.errors import TasktreeError
from tasktree.settings import Settings

_ADDRESS = re.compile(r"[^\s@<>,;:]+@[^\s@<>,;:/]+")
_URL = re.compile(r"([a-z][a-z0-9+]*)://", re.IGNORECASE)


def check_recipient(recipient: str, settings: Settings) -> None:
    for channel in channels_of(recipient, settings):
        url_of(channel, settings)


def channels_of(recipient: str, settings: Settings) -> list[str]:
    """One for each place that the recipient stands for, so that a retry repeats no message that arrived."""
    name = recipient.lower()
    places = settings.notifications.get(name)
    return [f"{name}#{number}" for number in range(1, len(places) + 1)] if places else [recipient]


def label_of(channel: str) -> str:
    """The channel as a log may show it: a URL can hold a secret."""
    url = _URL.match(channel)
    return f"{url[0]}..." if url else channel


def url_of(channel: str, settings: Settings) -> str:
    name, _, number = channel.rpartition("#")
    places = settings.notifications.get(name, ())
    place = places[int(number) - 1] if number.isdecimal() and 0 < int(number) <= len(places) else channel
    if _URL.match(place):
        return place
    if not _ADDRESS.fullmatch(place):
        raise TasktreeError(
            f"Cannot notify {place!r}: give a mail address, or a name from `notifications` in the config."
        )
    if (mail := settings.mail) is None:
        raise TasktreeError(f"Cannot notify {place}: add a `mail` section to the config.")
    mode = "insecure" if mail.security == "none" else mail.security
    query = {"smtp": mail.host, "from": mail.sender, "to": place, "mode": mode, "format": "text"}
    if mail.user:
        query |= {"user": mail.user, "pass": mail.password or ""}
    scheme = "mailto" if mail.security == "none" else "mailtos"
    # Apprise picks its own port and login for a host that it knows, so the real one goes in `smtp` alone.
    return f"{scheme}://localhost:{mail.port}?{urlencode(query, quote_via=quote)}"
