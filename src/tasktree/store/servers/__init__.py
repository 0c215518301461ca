"""The agents and servers that use a store."""
