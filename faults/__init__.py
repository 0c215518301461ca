"""Real processes under load and under faults: `python -m faults --help`."""
