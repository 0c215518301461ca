"""A site as the command line and the admin pages use it. They parse input, call this, and render."""

from tasktree.site.core import Site
from tasktree.store.database import StoreError

__all__ = ["Site", "StoreError"]
