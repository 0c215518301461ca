"""Turning plans into jobs, and finishing, retrying and cancelling them. The agent and the readers share it."""
