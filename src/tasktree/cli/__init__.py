"""The `tasktree` command. Each module holds a group of commands, and imports what they need only when run."""

from tasktree.cli.app import main

__all__ = ["main"]
