"""Finished jobs: the history, the queries on it, and what is still owed."""
