"""Reading, checking and changing the site's schedules, commands and features."""
