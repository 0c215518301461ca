"""Work on a store as a whole: pruning, backups, copying, and checking its health."""
