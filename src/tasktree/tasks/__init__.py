"""Items read as commands, schedules and features.

`catalog` holds a site's schedules, and `database` decides which items are schedules and which to read again.
`reading` makes one Schedule from the fields that `fields` defines, and `chains` links those that have an `After`.
"""
