"""The database: what was planned, what ran and what waits. All SQL is in this package."""
