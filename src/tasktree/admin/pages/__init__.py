"""One module for each group of pages, with the actions that their buttons ask for."""
