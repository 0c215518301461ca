"""From a ready job to its report: claiming it, starting it in a worker, and saving what became of it."""
