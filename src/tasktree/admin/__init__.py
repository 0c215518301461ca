"""The admin pages, their JSON API, metrics and health check."""
