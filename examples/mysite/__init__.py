"""The Python of the example site."""
