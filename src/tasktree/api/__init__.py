"""The Python API: starting and following jobs, adding work items, and what a job sees of itself."""
