"""A site as the command line and the admin pages use it. They parse input, call this, and render."""

from tasktree.site.core import Site

__all__ = ["Site"]
