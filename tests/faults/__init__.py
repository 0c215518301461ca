"""Real processes under load and under faults: `python -m tests.faults --help`."""
