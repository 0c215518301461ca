"""What is remembered of each schedule: its identity through renames, and its past rules and status."""
