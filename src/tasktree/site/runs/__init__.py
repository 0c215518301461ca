"""Starting, listing and cancelling jobs and work items."""
