"""The service: it follows the files, asks the planner, and keeps the workers busy."""
