"""Unit tests for your commands, and for code that starts jobs. They need no agent, and touch no real store.

done = run(SendDigest, [item("/content/Home", Title="Welcome")])
assert done.messages == ["1 page"]
"""

from tasktree.testing.calls import Run, call, consume, run
from tasktree.testing.isolation import IsolatedSite, StartedJob, isolated, item

__all__ = ["IsolatedSite", "Run", "StartedJob", "call", "consume", "isolated", "item", "run"]
