"""Asking the planner about each schedule when its time comes, and making the jobs that it decides on."""
