"""The users of this machine that `Run as` may name."""

from __future__ import annotations

import os
import pwd

from tasktree.errors import TasktreeError


class AccountError(TasktreeError):
    """A user who does not exist, or whom this process may not become."""


def account_to_run_as(name: str) -> pwd.struct_passwd:
    """The user of this name or number. Only root may become another user."""
    try:
        account = pwd.getpwuid(int(name)) if name.isdecimal() else pwd.getpwnam(name)
    except (KeyError, ValueError, OverflowError):
        raise AccountError(f"this machine has no user {name!r:.80}; create it, or name another.") from None
    if os.geteuid() not in (0, account.pw_uid):
        raise AccountError(
            f"only root can start a program as {account.pw_name}; run tasktree as root or as "
            f"{account.pw_name}, or remove this field."
        )
    return account
