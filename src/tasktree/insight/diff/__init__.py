"""What an edit of the files changes in the coming period."""
