"""How the types of work items compare."""

from __future__ import annotations

import functools

from tasktree.content.names import parse_guid


@functools.lru_cache(maxsize=1024)
def type_key(name: str) -> str:
    """A work item type as it is stored: letter case and a GUID's braces make no difference."""
    return parse_guid(name) or name.strip().casefold()
