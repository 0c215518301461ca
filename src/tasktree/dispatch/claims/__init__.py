"""Taking ready jobs from the store for this agent."""
