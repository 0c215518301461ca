"""A task scheduler whose commands and schedules are items in a content tree."""
