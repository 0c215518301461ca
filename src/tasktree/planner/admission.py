"""Who may start."""

LANE_LIMIT = 3600.0
"""Seconds after which a sync job no longer holds up the others."""
