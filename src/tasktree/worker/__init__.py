"""The inside of a worker process: the only place where users' code is imported."""
