"""Runs that are still to be done: `report`, `retry` and `dismiss`."""
