"""What the coming period will bring."""
