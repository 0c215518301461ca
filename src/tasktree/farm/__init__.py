"""The engine for a store on PostgreSQL: jobs come through Procrastinate, and agents live by leases."""
