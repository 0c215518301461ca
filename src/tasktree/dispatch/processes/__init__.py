"""The agent's side of its templates and workers."""
