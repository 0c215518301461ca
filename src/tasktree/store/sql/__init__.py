"""Building blocks for the store's statements."""
