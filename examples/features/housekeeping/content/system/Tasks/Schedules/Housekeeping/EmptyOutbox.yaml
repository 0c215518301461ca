Command: Housekeeping/EmptyOutbox
Schedule: daily between 03:00 and 04:00
