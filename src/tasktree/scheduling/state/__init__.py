"""What is remembered of each schedule: which one it is through renames, and how it stood over time."""
