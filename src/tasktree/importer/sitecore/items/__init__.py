"""Turns serialized and packaged items into hand-written ones."""
