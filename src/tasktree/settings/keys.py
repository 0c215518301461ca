"""Every key of sitecore.config.yaml."""

from __future__ import annotations

import re
from urllib.parse import urlsplit

from tasktree.content.item import Value
from tasktree.content.names import field_key
from tasktree.settings.kinds import (
    DURATION,
    METHOD,
    MODULE,
    NAME,
    SIZE,
    SWITCH,
    TEXT,
    TYPE,
    ZONE,
    checked,
    choice,
    is_address,
    is_url,
    number,
)
from tasktree.settings.model import EVENTS, SCHEDULE_ROOT
from tasktree.settings.policies import DEFAULTS
from tasktree.settings.shapes import ArgumentsShape, Either, Key, Many, Named, One, Section

POSTGRESQL = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_OF_PLAIN_AGENTS = "name", "type", "method", "interval", "parameters"


def _is_store(text: str) -> bool:
    if POSTGRESQL.match(text):
        url = urlsplit(text)
        return "," in url.netloc or url.port != 0  # A port that is no number raises ValueError.
    return "://" not in text and text.isprintable() and not re.search(r"\b(password|dbname)=", text)


def _is_web_address(text: str) -> bool:
    url = urlsplit(text)
    return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0


def _is_page_address(text: str) -> bool:
    """Whether it can be `admin.url`. Paths are appended and it is sent in messages, so it has no query or password."""
    return _is_web_address(text) and not re.search(r"[\s?#@]", text)


def _is_issuer(text: str) -> bool:
    """Whether it can be a provider's address. Over plain HTTP, anyone on the way could forge the keys of logins."""
    url = urlsplit(text)
    local = url.hostname in ("localhost", "127.0.0.1", "::1")
    return _is_web_address(text) and (url.scheme == "https" or local) and not (url.query or url.username)


def _is_plain_agent(value: Value) -> bool:
    keys = set(map(field_key, value)) if isinstance(value, dict) else set()
    return keys.isdisjoint(("database", "scheduleroot")) and not keys.isdisjoint(_OF_PLAIN_AGENTS)


_HOST = checked(
    re.compile(r"[\w.-]+|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*").fullmatch,
    "a host without a port or login",
    secret=True,
)
_PORT = number(1, 65535)
_LOG_ACTIVITY = Key(One(SWITCH), "Log each start and end. Default: true.")

_DATABASE_AGENT = Section(
    {
        "database": Key(One(NAME), "The database whose schedules run. Default: master, else the first."),
        "schedule_root": Key(One(NAME), f"The item below which schedules lie. Default: {SCHEDULE_ROOT}."),
        "log_activity": _LOG_ACTIVITY,
    },
    hints={
        **dict.fromkeys(
            _OF_PLAIN_AGENTS, "It belongs to a plain agent; begin that as an entry of its own, with a hyphen."
        ),
        "interval": "A database agent passes at scheduling.frequency; set that instead.",
    },
)
_PLAIN_AGENT = Section(
    {
        "name": Key(One(NAME), "Its name in lists and history. Default: the last part of its type."),
        "type": Key(One(TYPE), "The class or module to run, as pkg.mod.Class.", required=True),
        "method": Key(One(METHOD), "The method to call. Default: Run."),
        "interval": Key(One(DURATION), "How often it runs, as 04:00:00; 00:00:00 is off.", required=True),
        "parameters": Key(ArgumentsShape(), "Keyword arguments of the method."),
        "log_activity": _LOG_ACTIVITY,
    },
)
HANDLER = Section(
    {
        "type": Key(One(TYPE), "The class or module to call, as pkg.mod.Class.", required=True),
        "method": Key(One(METHOD), "The method to call. Default: Execute, or process in a pipeline."),
    },
    short="type",
)
_SCHEDULING = Section(
    {
        "frequency": Key(One(DURATION), "Time between full passes; 00:00:00 is off. Default: 00:05:00."),
        "write_last_run": Key(One(SWITCH), "Off: no file's Last run is ever written. Default: true."),
        "agents": Key(
            Many(Either(_is_plain_agent, _PLAIN_AGENT, _DATABASE_AGENT)),
            "Database agents and plain agents. Default: one database agent.",
        ),
    }
)
_MAIL = Section(
    {
        "host": Key(One(_HOST), "The SMTP server, as smtp.example.org.", required=True),
        "port": Key(One(_PORT), "Default: 587 for starttls, 465 for ssl, 25 for none."),
        "security": Key(
            One(choice({name: name for name in ("starttls", "ssl", "none")})),
            "Default: ssl on port 465, none for this machine, else starttls.",
        ),
        "user": Key(One(NAME), "The account to log in with.", aliases=("username",)),
        "password": Key(One(checked(bool, "the password", secret=True), strip=False), "Its password."),
        "sender": Key(
            One(checked(lambda text: "@" in text and text.isprintable(), "a mail address")),
            "The From address. Default: user if that is an address, else tasktree@SERVER.",
            aliases=("from",),
        ),
    },
    secret=True,
)
_OIDC = Section(
    {
        "issuer": Key(
            One(checked(_is_issuer, "an https:// URL, such as https://login.example.org")),
            "The provider's address, without /.well-known/openid-configuration.",
            required=True,
        ),
        "client_id": Key(One(TEXT), "The name under which the provider knows these pages.", required=True),
        "client_secret": Key(One(checked(bool, "the secret", secret=True)), "The secret that goes with it."),
        "operators": Key(Many(One(TEXT)), "The groups and verified mail addresses that may change things."),
        "viewers": Key(Many(One(TEXT)), "The groups and verified mail addresses that may only look."),
    },
    secret=True,
)
_ADMIN = Section(
    {
        "host": Key(One(_HOST), "The address to listen on. Default: 127.0.0.1."),
        "port": Key(One(number(0, 65535)), "Default: 8750; 0 takes any free port."),
        "prefix": Key(
            One(checked(re.compile(r"[\w/.~-]+", re.ASCII).fullmatch, "a URL path, such as /tasks")),
            "The path below which the pages are served.",
        ),
        "allowed_hosts": Key(Many(One(NAME)), "Further host names under which the pages are reached."),
        "oidc": Key(_OIDC, "Single sign-on through an OpenID Connect provider."),
        "url": Key(
            One(checked(_is_page_address, "an address such as https://ops.example.org/tasks", secret=True)),
            "The address at which people reach the pages. Messages link to it.",
        ),
    }
)
_TARGET = checked(
    lambda text: is_address(text) or is_url(text), "a mail address or an Apprise URL", secret=True
)
_STORE = checked(
    _is_store, "a file's path, or a postgresql:// URL with its password percent-encoded", secret=True
)

CONFIG = Section(
    {
        "scheduling": Key(_SCHEDULING, "What runs, and how often everything is looked over."),
        "databases": Key(
            Named(One(TEXT), "{master: content}", ignore_case=True),
            "Each database's folder. Default: {master: content}.",
        ),
        "time_zone": Key(One(ZONE), "The zone of schedules that name none. Default: the machine's."),
        "language": Key(One(NAME), "The language read from Sitecore's files. Default: en."),
        "code": Key(Many(One(TEXT)), "Folders to import from and watch. Default: this file's."),
        "types": Key(Named(One(TYPE), "{Old.Name: pkg.mod.Class}"), "The Python for each .NET name."),
        "features": Key(One(TEXT), "The folder that holds features. Default: features."),
        "workers": Key(One(number(1, 1024)), "The most jobs at once on this server. Default: 8."),
        "store": Key(One(_STORE), "A SQLite file or a postgresql:// URL. Default: .tasktree/tasktree.db."),
        "server": Key(One(NAME), "This server's name. Default: the host name."),
        "server_tags": Key(Many(One(NAME)), "Further names by which a schedule's Server may mean this one."),
        "environment": Key(One(NAME), "This site's name for `Only in`, such as production."),
        "environments": Key(Many(One(NAME)), "The names that `Only in` may use. Default: any."),
        "defaults": Key(DEFAULTS, "Policy fields for the schedules that leave them out."),
        "pools": Key(
            Named(One(number(1, 1_000_000)), "{maindb: 3}", ignore_case=True),
            "For each pool, the most jobs that may run at once across the farm.",
        ),
        "preload": Key(Many(One(MODULE)), "Modules that are imported once, before workers are forked."),
        "django": Key(One(MODULE), "Django's settings module, as mysite.settings."),
        "group": Key(One(NAME), "A Unix group whose members may use the store."),
        "history_days": Key(One(number(0, 36500, whole=False)), "Days of history kept. Default: 30."),
        "grace_period": Key(One(DURATION), "How long jobs may go on at shutdown. Default: 30s."),
        "late_after": Key(One(DURATION), "How long after its due time a start is late. Default: 60s."),
        "remind_after": Key(
            One(DURATION), "How often a message on lasting trouble is repeated; 0 is never. Default: 24h."
        ),
        "log_space": Key(One(SIZE), "The most space that jobs' logs take together. Default: 1G."),
        "events": Key(
            Section({name: Key(Many(HANDLER), f"Called with the job at {name}.") for name in EVENTS}),
            "Code that is told of each job.",
        ),
        "pipelines": Key(
            Section({"job": Key(Many(HANDLER), "Each is called as process(job, proceed), in order.")}),
            "Code that wraps each job.",
        ),
        "notifications": Key(
            Named(Many(One(_TARGET)), "{ops: ops@example.org}", ignore_case=True),
            "Names for use in Notify, each with its mail addresses or Apprise URLs.",
        ),
        "mail": Key(
            Either(lambda value: value == "outbox", One(choice({"outbox": "outbox"})), _MAIL),
            "The server through which mail is sent. With `outbox`, SendMail writes files and sends nothing.",
        ),
        "admin": Key(
            Either(lambda value: isinstance(value, str), One(SWITCH), _ADMIN),
            "Makes the agent serve the admin pages, even when left empty.",
        ),
        "heartbeat_url": Key(
            One(checked(_is_web_address, "an http:// or https:// URL", secret=True)),
            "A URL that the agent requests to show that it is alive.",
        ),
    },
    hints={
        **dict.fromkeys(
            ("frequency", "agents", "writelastrun"), "It belongs below scheduling; indent it there."
        ),
        **dict.fromkeys(("scheduleroot", "logactivity"), "It belongs in an entry of scheduling.agents."),
    },
)
