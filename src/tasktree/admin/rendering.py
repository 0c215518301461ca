"""The templates, and how they put times and lengths of time."""

from __future__ import annotations

from datetime import tzinfo

import jinja2
from markupsafe import Markup

from tasktree import clock
from tasktree.errors import short_path
from tasktree.store.records import handle_of
from tasktree.tasks.priority import Priority
from tasktree.terminal import printable

_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def span(seconds: float) -> str:
    """As in "40 ms", "2.5 s" or "3 h 5 min"."""
    seconds = max(seconds, 0)
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms" if seconds else "0 s"
    if seconds < 9.95:
        return f"{seconds:.2g} s"
    rest = round(seconds)
    parts: list[str] = []
    for unit, size in _UNITS:
        amount, rest = divmod(rest, size)
        if amount or parts:
            parts.append(f"{amount:,} {unit}" if amount else "")
    return " ".join(parts[:2]).strip()


def relative(moment: float, now: float) -> str:
    """As in "in 5 min" or "2 h ago"."""
    distance = abs(moment - now)
    if distance < 1:
        return "now"
    unit, size = next((unit, size) for unit, size in _UNITS if distance >= 1.5 * size or size == 1)
    amount = f"{round(distance / size):,} {unit}"
    return f"in {amount}" if moment > now else f"{amount} ago"


def local(moment: float, zone: tzinfo, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return clock.to_datetime(moment, zone).strftime(form)


def _as_text(value: object) -> object:
    """Escaping keeps markup out; this spells out what would reorder the text or cannot be encoded."""
    if isinstance(value, Markup):
        return value
    return "" if value is None else printable(str(value))


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("tasktree.admin"),
    autoescape=True,
    finalize=_as_text,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters.update(
    span=span,
    relative=relative,
    local=local,
    iso=clock.iso,
    handle=handle_of,
    short_path=short_path,
    number="{:,}".format,
    priority=lambda value: Priority(value).label,
    words=lambda value: str(value).replace("_", " "),
)
