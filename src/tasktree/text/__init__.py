"""Text that people read: the words for reasons and times, and hiding secrets in it."""
