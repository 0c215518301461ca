"""Which texts of a config must be kept out of logs and history."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from tasktree.settings.model import Settings
from tasktree.text.secrets import looks_secret, secrets_within

_PASSWORD = re.compile(r"://[^/:]*:(.+)@")
_SHORTEST = 4  # Blotting out anything shorter would garble every log, and give the secret away.


def find_secrets(settings: Settings, variables: Mapping[str, str]) -> tuple[str, ...]:
    """The config's secrets, longest first, so that replacing them in order leaves no remnant of a URL."""
    targets = [target for targets in settings.notifications.values() for target in targets]
    found = {*_named(variables)}
    targets += settings.defaults.get("Notify", "").split()
    for url in (*targets, settings.store, settings.heartbeat_url):
        if isinstance(url, str) and "://" in url:
            found.update(_parts(url, tokens=url is not settings.store))
    for agent in settings.plain_agents:
        found.update(_named(agent.parameters))
    if settings.mail and settings.mail.password:
        found.add(settings.mail.password)
    if settings.admin and settings.admin.oidc and settings.admin.oidc.client_secret:
        found.add(settings.admin.oidc.client_secret)
    return tuple(sorted((text for text in found if len(text) >= _SHORTEST), key=lambda s: (-len(s), s)))


def secrets_of(url: str) -> set[str]:
    """An Apprise URL, and those of its parts that may be secret."""
    return set(_parts(url, tokens=True))


def holds_secret(url: str) -> bool:
    return bool(secrets_of(url) - {url, unquote(url)})


def _named(values: Mapping[str, object]) -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _named(value)
        elif type(value) in (str, int) and looks_secret(name):
            yield str(value)
        if isinstance(value, str):
            yield from secrets_within(value)


def _parts(url: str, *, tokens: bool) -> Iterator[str]:
    """The URL and what a library may quote of it alone. Apprise URLs hold tokens in any position."""
    parts = [url, *_PASSWORD.findall(url)]
    parts += _named(dict(re.findall(r"[?&]([^=&]+)=([^&]*)", url)))
    if tokens:
        parts += [part for part in re.split(r"[/:@?&=]", url) if len(part) >= 8 and _is_token(part)]
    for part in parts:
        yield part
        yield unquote(part)


def _is_token(part: str) -> bool:
    """Not a plain word, a host name or an address."""
    return not re.fullmatch(r"[a-z]{,15}|[a-z0-9-]+(\.[a-z0-9-]+)+", part)
