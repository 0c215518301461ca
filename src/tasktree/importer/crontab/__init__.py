"""Imports crontabs, as `man 5 crontab` describes them for Debian's cron and for cronie."""
