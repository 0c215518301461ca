"""Ending a server's jobs before its lease runs out, so that no job runs on two servers."""
