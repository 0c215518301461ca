"""Finding, reading and watching the files of a tree. Nothing here changes a file."""
