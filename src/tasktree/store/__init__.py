"""All that is remembered, and all SQL.

`opening` gives a `database.Store`, whose transactions are passed to the other modules here, one for each kind of
record. `tables` declares those records and `migrations` upgrades them. Jobs are in `active` until they end, and then
in `finished`. `engines` has what differs between SQLite and PostgreSQL, and `maintenance` the work on a whole store.
"""
