"""The `tasktree` command. Each module holds a group of commands, and imports what they need only when run."""

from tasktree.host.garbage import collector_paused

with collector_paused(freeze=True):
    from tasktree.cli.app import main

__all__ = ["main"]
