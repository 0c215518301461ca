"""The password and the token, which come from the environment."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Self

_PASSWORD = "TASKTREE_ADMIN_PASSWORD"
_TOKEN = "TASKTREE_ADMIN_TOKEN"


@dataclass(frozen=True, slots=True)
class Credentials:
    """A password or token that is empty counts as not set, and logs nobody in."""

    password: str = field(repr=False)
    token: str = field(repr=False)

    @classmethod
    def take(cls) -> Self:
        """Read the password and the token, and remove them from the environment so that no job inherits them."""
        # A secret that was read from a file often ends in a line break, which no form or header can carry.
        return cls(os.environ.pop(_PASSWORD, "").strip("\r\n"), os.environ.pop(_TOKEN, "").strip())

    def as_environment(self) -> dict[str, str]:
        return {_PASSWORD: self.password, _TOKEN: self.token}
