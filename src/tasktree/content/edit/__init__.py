"""Creating, changing and removing item files without losing a save that a person makes meanwhile."""
