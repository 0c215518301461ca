"""Who a message is for: a name from the config, a mail address, or an Apprise URL."""

from __future__ import annotations

from tasktree.errors import TasktreeError
from tasktree.settings import Settings
from tasktree.settings.kinds import is_address, is_url, shown, suggestion


def check_recipient(recipient: str, settings: Settings) -> None:
    for channel in channels_of(recipient, settings):
        place_of(channel, settings)


def channels_of(recipient: str, settings: Settings) -> list[str]:
    """A channel for each place that the recipient stands for, so that a retry repeats no message that arrived."""
    name = recipient.lower()
    places = settings.notifications.get(name)
    return [f"{name}#{number}" for number in range(1, len(places) + 1)] if places else [recipient]


def label_of(channel: str) -> str:
    """The channel as a log may show it: a URL can hold a secret."""
    return f"{channel.partition('://')[0]}://..." if is_url(channel) else channel


def place_of(channel: str, settings: Settings) -> str:
    """The URL, or the mail address, that a channel stands for now."""
    name, _, number = channel.rpartition("#")
    places = settings.notifications.get(name, ())
    place = places[int(number) - 1] if number.isdecimal() and 0 < int(number) <= len(places) else channel
    if is_url(place):
        return place
    if not is_address(place):
        raise TasktreeError(
            f"Cannot notify {shown(place)}: give a mail address, an Apprise URL, or a name from "
            f"`notifications` in the config.{suggestion(place, settings.notifications)}"
        )
    if settings.mail is None:
        raise TasktreeError(f"Cannot notify {place}: add a `mail` section to the config.")
    return place
