"""Jobs that programs start: admitting them under their tasks, and finding those that wait for one another."""
